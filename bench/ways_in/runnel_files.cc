// Runnel's side of record_files.h, and the format that TensorFlow's C++ API lacks.

#include "record_files.h"
#include "runnel/base/errors.h"
#include "runnel/io/records/record_file.h"
#include "runnel/io/tensor_file.h"
#include "timing.h"

namespace ways_in {
namespace {

using runnel::Compression;

Compression CompressionFor(bool gzip) { return gzip ? Compression::kGzip : Compression::kNone; }

// 32 MB of floats.
void Npy(benchmark::State& state, bool writes) {
  const ScratchFolder folder;
  const std::string path = folder / "array.npy";
  runnel::Tensor tensor(runnel::DT_FLOAT, {8 << 20});
  tensor.flat<float>().setConstant(1);
  runnel::WriteTensor(path, tensor).IgnoreError();  // What is timed then fails too.
  Time(state, [&] {
    return writes ? runnel::WriteTensor(path, tensor) : runnel::ReadTensor(path).status();
  });
}
BENCHMARK_CAPTURE(Npy, read, false)->UseRealTime();
BENCHMARK_CAPTURE(Npy, write, true)->UseRealTime();

}  // namespace

absl::Status WriteRecords(const std::string& path, bool gzip,
                          const std::vector<std::string>& records) {
  RUNNEL_ASSIGN_OR_RETURN(auto writer, runnel::RecordWriter::Open(path, CompressionFor(gzip)));
  for (const std::string& record : records) RUNNEL_RETURN_IF_ERROR(writer.Write(record));
  return writer.Close();
}

absl::Status ReadRecords(const std::string& path, bool gzip, int64_t& bytes) {
  RUNNEL_ASSIGN_OR_RETURN(auto reader, runnel::RecordReader::Open(path, {CompressionFor(gzip)}));
  for (std::string record; reader.Next(&record);) bytes += std::ssize(record);
  return reader.status();
}

}  // namespace ways_in
