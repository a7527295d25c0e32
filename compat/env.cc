#include "runnel/compat/env.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <filesystem>
#include <limits>
#include <new>
#include <thread>

#include "runnel/base/files/descriptor.h"
#include "runnel/base/files/file.h"
#include "runnel/io/messages/message_file.h"

namespace tensorflow {
namespace {

namespace fs = std::filesystem;

// TensorFlow reports a file that does not parse as DATA_LOSS.
Status ReadProto(const std::string& path, runnel::MessageFormat format,
                 protobuf::Message& message) {
  TF_ASSIGN_OR_RETURN(const std::string bytes, runnel::ReadFile(path));
  const Status status = runnel::internal::ParseMessage(bytes, format, path, message);
  return absl::IsInvalidArgument(status) ? absl::DataLossError(status.message()) : status;
}

Status OutOfMemory(const std::string& path) {
  return errors::ResourceExhausted(path, ": out of memory");
}

Status FileStatus(const std::string& path, int number) {
  return number == 0 ? OkStatus() : absl::ErrnoToStatus(number, path);
}

}  // namespace

Status RandomAccessFile::Read(uint64 offset, size_t count, StringPiece* result,
                              char* scratch) const {
  const ssize_t got = file_->ReadAt(offset, scratch, count);
  *result = StringPiece(scratch, got < 0 ? 0 : got);
  if (got < 0) return FileStatus(path_, errno);
  if (result->size() == count) return OkStatus();
  return errors::OutOfRange(path_, ": ends after ", got, " of ", count, " bytes");
}

Env* Env::Default() {
  static Env env;
  return &env;
}

Status Env::FileExists(const std::string& path) const {
  return FileStatus(path, access(path.c_str(), F_OK) == 0 ? 0 : errno);
}

Status Env::IsDirectory(const std::string& path) const {
  std::error_code code;
  return FileStatus(path, fs::is_directory(path, code) ? 0 : code ? code.value() : ENOTDIR);
}

Status Env::GetFileSize(const std::string& path, uint64* size) const {
  std::error_code code;
  const uint64 bytes = fs::file_size(path, code);
  *size = code ? 0 : bytes;
  return FileStatus(path, code.value());
}

Status Env::GetChildren(const std::string& folder, std::vector<std::string>* names) const {
  names->clear();
  std::error_code code;
  for (fs::directory_iterator entry(folder, code), end; !code && entry != end;
       entry.increment(code)) {
    names->push_back(entry->path().filename());
  }
  return FileStatus(folder, code.value());
}

Status Env::RecursivelyCreateDir(const std::string& folder) const {
  std::error_code code;
  fs::create_directories(folder, code);
  return FileStatus(folder, code.value());
}

Status Env::DeleteFile(const std::string& path) const {
  return FileStatus(path, unlink(path.c_str()) == 0 ? 0 : errno);
}

Status Env::NewRandomAccessFile(const std::string& path,
                                std::unique_ptr<RandomAccessFile>* file) const {
  const int number =
      runnel::internal::Uninterrupted([&] { return open(path.c_str(), O_RDONLY | O_CLOEXEC); });
  if (number < 0) return FileStatus(path, errno);
  auto opened = std::make_shared<runnel::internal::Descriptor>(number);
  *file = std::unique_ptr<RandomAccessFile>(new RandomAccessFile(path, std::move(opened)));
  return OkStatus();
}

uint64 Env::NowNanos() const {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

void Env::SleepForMicroseconds(int64 microseconds) const {
  std::this_thread::sleep_for(std::chrono::microseconds(microseconds));
}

Status ReadFileToString(Env* /*env*/, const std::string& path, std::string* bytes) {
  TF_ASSIGN_OR_RETURN(*bytes, runnel::ReadFile(path));
  return OkStatus();
}

Status WriteStringToFile(Env* /*env*/, const std::string& path, StringPiece bytes) {
  return runnel::WriteFile(path, bytes);
}

Status ReadBinaryProto(Env* /*env*/, const std::string& path, protobuf::MessageLite* message) try {
  if (auto* const full = dynamic_cast<protobuf::Message*>(message)) {
    return ReadProto(path, runnel::MessageFormat::kBinary, *full);
  }
  TF_ASSIGN_OR_RETURN(const std::string bytes, runnel::ReadFile(path));
  // The parser takes the size as an int.
  const bool fits = bytes.size() <= std::numeric_limits<int>::max();
  if (fits && message->ParseFromString(bytes)) return OkStatus();
  return errors::DataLoss(path, ": is not a binary ", message->GetTypeName());
} catch (const std::bad_alloc&) {
  return OutOfMemory(path);
}

Status ReadTextProto(Env* /*env*/, const std::string& path, protobuf::Message* message) {
  return ReadProto(path, runnel::MessageFormat::kText, *message);
}

Status WriteBinaryProto(Env* /*env*/, const std::string& path,
                        const protobuf::MessageLite& message) try {
  std::string bytes;
  if (message.SerializeToString(&bytes)) return runnel::WriteFile(path, bytes);
  return errors::FailedPrecondition(path, ": the message is incomplete, or larger than 2 GB");
} catch (const std::bad_alloc&) {
  return OutOfMemory(path);
}

Status WriteTextProto(Env* /*env*/, const std::string& path, const protobuf::Message& message) try {
  protobuf::TextFormat::Printer printer;
  printer.SetHideUnknownFields(true);
  std::string text;
  if (printer.PrintToString(message, &text)) return runnel::WriteFile(path, text);
  return errors::FailedPrecondition(path, ": the message cannot be printed");
} catch (const std::bad_alloc&) {
  return OutOfMemory(path);
}

}  // namespace tensorflow
