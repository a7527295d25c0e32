// TensorFlow's side of bench/ways_in/record_files.h.

#include "../../ways_in/record_files.h"
#include "tensorflow/core/lib/io/record_reader.h"
#include "tensorflow/core/lib/io/record_writer.h"
#include "tensorflow/core/platform/env.h"
#include "tensorflow/core/platform/errors.h"

namespace ways_in {

namespace tf = tensorflow;

absl::Status WriteRecords(const std::string& path, bool gzip,
                          const std::vector<std::string>& records) {
  std::unique_ptr<tf::WritableFile> file;
  TF_RETURN_IF_ERROR(tf::Env::Default()->NewWritableFile(path, &file));
  tf::io::RecordWriter writer(
      file.get(), tf::io::RecordWriterOptions::CreateRecordWriterOptions(gzip ? "GZIP" : ""));
  for (const std::string& record : records) TF_RETURN_IF_ERROR(writer.WriteRecord(record));
  TF_RETURN_IF_ERROR(writer.Close());
  return file->Close();
}

absl::Status ReadRecords(const std::string& path, bool gzip, int64_t& bytes) {
  std::unique_ptr<tf::RandomAccessFile> file;
  TF_RETURN_IF_ERROR(tf::Env::Default()->NewRandomAccessFile(path, &file));
  auto options = tf::io::RecordReaderOptions::CreateRecordReaderOptions(gzip ? "GZIP" : "");
  options.buffer_size = 256 << 10;  // As in TFRecordDataset.
  tf::io::SequentialRecordReader reader(file.get(), options);
  tf::tstring record;
  absl::Status status;
  while ((status = reader.ReadRecord(&record)).ok()) bytes += record.size();
  return absl::IsOutOfRange(status) ? absl::OkStatus() : status;
}

}  // namespace ways_in
