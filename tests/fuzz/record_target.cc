// RecordReader, held against a plain model of the format. An input is a byte that gives the
// Treatment, and then a file.

#include <cstring>
#include <utility>

#include "runnel/base/files/file.h"
#include "runnel/io/crc32c.h"
#include "runnel/io/records/compressed_file.h"
#include "runnel/io/records/record_file.h"
#include "runnel/tests/fuzz/scratch_file.h"
#include "runnel/tests/fuzz/target.h"

namespace runnel::fuzz {
namespace {

using Records = std::vector<std::string>;

constexpr Compression kCompressions[] = {Compression::kNone, Compression::kGzip,
                                         Compression::kZlib};
constexpr size_t kHeaderBytes = 12;
constexpr size_t kChecksumBytes = 4;

struct Treatment {
  explicit Treatment(uint8_t code)
      : compression(kCompressions[code % 3]), is_stored(code / 3 % 2), is_repaired(code / 6 % 2) {}

  Compression compression;
  bool is_stored;    // The bytes are the file, compressed already.
  bool is_repaired;  // Their checksums are made right.
};

// The records before the first fault, and whether there is none.
bool ReadByModel(std::string& bytes, bool repair, Records& records) {
  const auto is_sealed = [&](size_t at, size_t size) {
    const uint32_t checksum = internal::MaskedCrc32c({&bytes[at], size});
    if (repair) std::memcpy(&bytes[at + size], &checksum, kChecksumBytes);
    return std::memcmp(&bytes[at + size], &checksum, kChecksumBytes) == 0;
  };
  for (size_t at = 0; at < bytes.size();) {
    uint64_t length;
    if (bytes.size() - at < kHeaderBytes || !is_sealed(at, sizeof(length))) return false;
    std::memcpy(&length, &bytes[at], sizeof(length));
    at += kHeaderBytes;
    const size_t rest = bytes.size() - at;
    if (length > rest || rest - length < kChecksumBytes || !is_sealed(at, length)) return false;
    records.push_back(bytes.substr(at, length));
    at += length + kChecksumBytes;
  }
  return true;
}

absl::Status Read(const std::string& path, Compression compression, Records& records) {
  RUNNEL_ASSIGN_OR_RETURN(RecordReader reader, RecordReader::Open(path, {compression}));
  for (std::string record; reader.Next(&record);) records.push_back(record);
  Require(reader.status().ok() || reader.status().message().substr(0, path.size()) == path);
  return reader.status();
}

absl::Status ParseRecords(absl::string_view input) {
  if (input.empty()) return InvalidArgument("no treatment");
  const Treatment treatment(input[0]);
  std::string bytes(input.substr(1));
  Records expected, records;
  if (treatment.is_stored) {
    return Read(ScratchFile(ScratchPath("records"), bytes).path(), treatment.compression, records);
  }
  const bool is_whole = ReadByModel(bytes, treatment.is_repaired, expected);
  const std::string path = ScratchPath("records");
  internal::CompressingWriter writer(path, treatment.compression);
  writer.Write(bytes);
  writer.Close();
  RequireOk(writer.status());
  const absl::Status status = Read(path, treatment.compression, records);
  Require(status.ok() == is_whole && records == expected);
  return status;
}

std::string Written(const Records& records, Compression compression) {
  const std::string path = ScratchPath("records");
  RecordWriter writer = RecordWriter::Open(path, compression).value();
  for (const std::string& record : records) RequireOk(writer.Write(record));
  RequireOk(writer.Close());
  return ReadFile(path).value();
}

Seeds RecordSeeds() {
  Seeds seeds;
  for (char code = 0; code < 12; ++code) {
    const Treatment treatment(code);
    for (const Records& records : {Records(), Records{"first", "", std::string(300, 'z')}}) {
      const std::string file =
          Written(records, treatment.is_stored ? treatment.compression : Compression::kNone);
      seeds.push_back(code + file);
      seeds.push_back(code + file + file);
    }
  }
  return seeds;
}

}  // namespace

Target RecordTarget() {
  return {"record", RecordSeeds,
          [](std::string input, Mutator& mutator) { return mutator.Bytes(std::move(input)); },
          ParseRecords};
}

}  // namespace runnel::fuzz
