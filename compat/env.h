// TensorFlow's Env, for local files and the clock.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runnel/compat/protos.h"
#include "runnel/compat/status.h"

namespace runnel::internal {
class Descriptor;
}

namespace tensorflow {

// A file that is open for reading, from any number of threads.
class RandomAccessFile {
 public:
  RandomAccessFile(const RandomAccessFile&) = delete;
  RandomAccessFile& operator=(const RandomAccessFile&) = delete;

  // Reads into `scratch`, and points `result` at what was read. OutOfRange if that is too little.
  Status Read(uint64 offset, size_t count, StringPiece* result, char* scratch) const;

 private:
  friend class Env;

  RandomAccessFile(std::string path, std::shared_ptr<const runnel::internal::Descriptor> file)
      : path_(std::move(path)), file_(std::move(file)) {}

  const std::string path_;
  const std::shared_ptr<const runnel::internal::Descriptor> file_;
};

class Env {
 public:
  static Env* Default();

  Status FileExists(const std::string& path) const;
  Status IsDirectory(const std::string& path) const;
  Status GetFileSize(const std::string& path, uint64* size) const;
  // The names in a folder, in no fixed order.
  Status GetChildren(const std::string& folder, std::vector<std::string>* names) const;
  Status RecursivelyCreateDir(const std::string& folder) const;
  Status DeleteFile(const std::string& path) const;
  Status NewRandomAccessFile(const std::string& path,
                             std::unique_ptr<RandomAccessFile>* file) const;

  // Since 1970.
  uint64 NowNanos() const;
  uint64 NowMicros() const { return NowNanos() / 1000; }
  uint64 NowSeconds() const { return NowMicros() / 1000000; }
  void SleepForMicroseconds(int64 microseconds) const;
};

Status ReadFileToString(Env* env, const std::string& path, std::string* bytes);
Status WriteStringToFile(Env* env, const std::string& path, StringPiece bytes);

// Fields that Runnel's messages lack are kept in binary, and skipped in text.
Status ReadBinaryProto(Env* env, const std::string& path, protobuf::MessageLite* message);
Status ReadTextProto(Env* env, const std::string& path, protobuf::Message* message);
Status WriteBinaryProto(Env* env, const std::string& path, const protobuf::MessageLite& message);
Status WriteTextProto(Env* env, const std::string& path, const protobuf::Message& message);

namespace port {

// Runnel has nothing to set up.
inline void InitMain(const char* /*usage*/, int* /*argc*/, char*** /*argv*/) {}

}  // namespace port
}  // namespace tensorflow
