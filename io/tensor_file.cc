#include "runnel/io/tensor_file.h"

#include <deque>

#include "runnel/io/file.h"
#include "runnel/io/message_file.h"
#include "runnel/io/npy.h"
#include "runnel/tensor/tensor_proto.h"

namespace runnel {
namespace {

template <typename T>
absl::StatusOr<T> InFile(absl::StatusOr<T> result, const std::string& path) {
  RUNNEL_RETURN_IF_ERROR(internal::WithContext(result.status(), path));
  return result;
}

absl::StatusOr<std::string> SerializeFor(const std::string& path, const Tensor& tensor) {
  if (!tensor.IsInitialized()) return InvalidArgument("the tensor holds nothing");
  if (HasExtension(path, ".npy")) return SerializeNpy(tensor);
  const MessageFormat format = MessageFormatOf(path);
  TensorProto proto;
  if (format == MessageFormat::kText) {
    tensor.AsProtoField(&proto);
  } else {
    tensor.AsProtoTensorContent(&proto);
  }
  return internal::SerializeMessage(proto, format);
}

}  // namespace

absl::StatusOr<Tensor> ReadTensor(const std::string& path) try {
  if (HasExtension(path, ".npy")) {
    RUNNEL_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path));
    return InFile(ParseNpy(bytes), path);
  }
  TensorProto proto;
  RUNNEL_RETURN_IF_ERROR(internal::ReadMessage(path, proto));
  if (proto.dtype() == DT_INVALID) {
    return InvalidArgument(path, ": is not a TensorProto: it has no dtype");
  }
  // A copy is aligned for the widest vectors, which the proto's own bytes are not.
  return InFile(TensorFromProto(proto), path);
} catch (...) {
  return internal::CaughtException();
}

absl::Status WriteTensor(const std::string& path, const Tensor& tensor) {
  return WriteTensors({{path, tensor}});
}

absl::Status WriteTensors(absl::Span<const std::pair<std::string, Tensor>> files) try {
  std::deque<internal::PendingFile> pending;
  for (const auto& [path, tensor] : files) {
    RUNNEL_ASSIGN_OR_RETURN(const std::string bytes, InFile(SerializeFor(path, tensor), path));
    RUNNEL_RETURN_IF_ERROR(pending.emplace_back(path).Write(bytes));
  }
  for (internal::PendingFile& file : pending) RUNNEL_RETURN_IF_ERROR(file.Commit());
  return absl::OkStatus();
} catch (...) {
  return internal::CaughtException();
}

}  // namespace runnel
