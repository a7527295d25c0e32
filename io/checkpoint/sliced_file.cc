#include "runnel/io/checkpoint/sliced_file.h"

#include <climits>

#include "runnel/base/errors.h"
#include "runnel/base/interruption.h"
#include "runnel/graph/graphdef/protobuf_messages.h"
#include "runnel/io/checkpoint/tensor_slice.h"
#include "runnel/io/messages/file_kind.h"
#include "runnel/proto/saver.pb.h"
#include "runnel/tensor/listed_values.h"
#include "runnel/tensor/tensor_proto.h"

namespace runnel::internal {
namespace {

constexpr int kFormatVersion = 1;
// Messages take many times the room in memory that they do in the file.
constexpr size_t kMaxContentsBytes = 16 << 20;

absl::Status ReadRow(const TableFile& table, absl::string_view key, size_t max_bytes,
                     SavedTensorSlices& row) {
  return table.VisitRow(key, [&](absl::string_view, absl::string_view value) {
    if (value.size() > max_bytes) {
      return InvalidArgument("a row takes ", value.size(), " bytes, but the limit is ", max_bytes);
    }
    const ProtobufSilencer silencer;
    return row.ParseFromArray(value.data(), static_cast<int>(value.size()))
               ? absl::OkStatus()
               : absl::DataLossError("a row is malformed");
  });
}

// `room` is how many more elements, and bytes of keys, the file can hold.
absl::Status AddTensor(const SavedTensorSlices::Listed& tensor, int shard, int64_t& room,
                       CheckpointIndex& index) {
  const TensorShape full(tensor.shape());
  if (tensor.name().empty() || tensor.name().front() == '\0' || tensor.slice().empty() ||
      !full.IsFullyDefined()) {
    return absl::DataLossError("a bad entry");
  }
  BundleEntryProto whole;
  whole.set_dtype(tensor.type());
  *whole.mutable_shape() = tensor.shape();
  for (const TensorSliceProto& proto : tensor.slice()) {
    const TensorSlice slice = SliceOf(proto, full);
    RUNNEL_RETURN_IF_ERROR(WithContext(slice.Validate(), Text("\"", tensor.name(), "\"")));
    const TensorShape shape = slice.shape();
    const std::string key = slice.KeyFor(tensor.name());
    room -= shape.num_elements() + std::ssize(key);
    if (room < 0) return absl::DataLossError("it lists more tensors than it can hold");
    BundleEntryProto part;
    part.set_dtype(tensor.type());
    part.set_shard_id(shard);
    part.set_size(shape.num_elements() * std::max(DataTypeSize(tensor.type()), 1));
    shape.AsProto(part.mutable_shape());
    RUNNEL_RETURN_IF_ERROR(index.Add(key, part));
    *whole.add_slices() = proto;
  }
  return index.Add(tensor.name(), whole);
}

absl::Status AddContents(const TableFile& table, int shard, CheckpointIndex& index) {
  SavedTensorSlices row;
  RUNNEL_RETURN_IF_ERROR(ReadRow(table, "", kMaxContentsBytes, row));
  if (!row.has_meta()) return absl::DataLossError("it does not list its tensors");
  if (const int needed = row.meta().versions().min_consumer(); needed > kFormatVersion) {
    return InvalidArgument("needs a reader of version ", needed, "; Runnel reads up to ",
                           kFormatVersion);
  }
  // An element takes a byte at least, so no tensor is made that is out of proportion to the file.
  int64_t room = table.size() * kMaxExpansion;
  for (const SavedTensorSlices::Listed& tensor : row.meta().tensor()) {
    RUNNEL_RETURN_IF_ERROR(AddTensor(tensor, shard, room, index));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<SlicedFile> SlicedFile::Open(Descriptor file, const std::string& path, int shard,
                                            CheckpointIndex& index) {
  char head[32];
  const size_t count = std::max<ssize_t>(file.ReadAt(0, head, sizeof(head)), 0);
  absl::StatusOr<TableFile> table = TableFile::Open(std::move(file));
  const absl::Status status = table.ok() ? AddContents(*table, shard, index) : table.status();
  if (status.ok()) return SlicedFile(*std::move(table), path);
  if (!absl::IsDataLoss(status)) return WithContext(status, path);
  if (const std::string kind = ForeignKind({head, count}, path); !kind.empty()) {
    return InvalidArgument(path, ": is ", kind);
  }
  return Error(status.code(), path, ": is damaged, or is no single-file checkpoint (",
               status.message(), ")");
}

absl::StatusOr<Tensor> SlicedFile::Read(const std::string& name, const std::string& key,
                                        const BundleEntryProto& entry) const {
  StopIfInterrupted();
  const std::string about = Text(path_, ": \"", name, "\"");
  SavedTensorSlices row;
  const absl::Status status = ReadRow(table_, key, INT_MAX, row);
  RUNNEL_RETURN_IF_ERROR(
      WithContext(status, absl::IsDataLoss(status) ? Text(about, " is damaged") : about));
  TensorProto& proto = *row.mutable_data()->mutable_data();
  proto.set_dtype(entry.dtype());
  *proto.mutable_tensor_shape() = entry.shape();
  const int64_t wanted = TensorShape(entry.shape()).num_elements();
  if (proto.tensor_content().empty() && NumListedValues(proto) != wanted) {
    return Error(absl::StatusCode::kDataLoss, about, " has a slice of ", wanted, " elements, but ",
                 NumListedValues(proto), " are stored");
  }
  absl::StatusOr<Tensor> value = TensorFromProto(std::move(proto));
  return value.ok() ? value : WithContext(value.status(), about);
}

}  // namespace runnel::internal
