#include "runnel/io/tensor_file.h"

#include <deque>

#include "runnel/base/errors.h"
#include "runnel/base/files/file.h"
#include "runnel/base/files/file_identity.h"
#include "runnel/base/files/pending_file.h"
#include "runnel/io/messages/message_file.h"
#include "runnel/io/npy/npy.h"
#include "runnel/tensor/runtime_types.h"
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

// The lists of values that are not empty.
std::vector<const google::protobuf::FieldDescriptor*> ListsOf(const TensorProto& proto) {
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  TensorProto::GetReflection()->ListFields(proto, &fields);
  std::erase_if(fields, [](const auto* field) { return !field->is_repeated(); });
  return fields;
}

// The list that holds values of this type.
const google::protobuf::FieldDescriptor* ListFor(DataType type) {
  TensorProto sample;
  Tensor(type, {1}).AsProtoField(&sample);
  return ListsOf(sample).front();
}

// In a graph, values in another type's list are skipped and integers wrap, as in TensorFlow. A file
// of one tensor is often typed by hand, and there either is a mistake.
absl::Status CheckValuesWereKept(const TensorProto& proto) {
  for (const auto* list : ListsOf(proto)) {
    if (list == ListFor(proto.dtype())) continue;
    return InvalidArgument("the values of type ", proto.dtype(), " belong in ",
                           ListFor(proto.dtype())->name(), ", but it has ", list->name());
  }
  absl::Status status;
  internal::VisitAnyType(proto.dtype(), [&]<typename T>(std::type_identity<T>) {
    if constexpr (sizeof(T) < sizeof(int32_t) && std::is_constructible_v<T, int32_t>) {
      for (const int32_t value : proto.int_val()) {
        if (static_cast<int32_t>(static_cast<T>(value)) == value) continue;
        return status.Update(InvalidArgument(proto.dtype(), " cannot hold ", value));
      }
    }
  });
  return status;
}

}  // namespace

absl::StatusOr<Tensor> ReadTensor(const std::string& path) {
  return internal::Guarded([&]() -> absl::StatusOr<Tensor> {
    if (HasExtension(path, ".npy")) {
      RUNNEL_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path));
      return InFile(ParseNpy(bytes), path);
    }
    TensorProto proto;
    RUNNEL_RETURN_IF_ERROR(internal::ReadMessage(path, proto, UnknownFields::kRefuse));
    if (proto.dtype() == DT_INVALID) {
      return InvalidArgument(path, ": is not a TensorProto: it has no dtype");
    }
    // A copy is aligned for the widest vectors, which the proto's own bytes are not.
    RUNNEL_ASSIGN_OR_RETURN(Tensor tensor, InFile(TensorFromProto(proto), path));
    RUNNEL_RETURN_IF_ERROR(internal::WithContext(CheckValuesWereKept(proto), path));
    return tensor;
  });
}

absl::Status WriteTensor(const std::string& path, const Tensor& tensor) {
  return WriteTensors({{path, tensor}});
}

absl::Status WriteTensors(absl::Span<const std::pair<std::string, Tensor>> files) {
  return internal::Guarded([&]() -> absl::Status {
    std::vector<std::string> paths;
    for (const auto& [path, tensor] : files) paths.push_back(path);
    RUNNEL_RETURN_IF_ERROR(internal::CheckDistinctOutputs(paths));
    std::deque<internal::PendingFile> pending;
    for (const auto& [path, tensor] : files) {
      RUNNEL_ASSIGN_OR_RETURN(const std::string bytes, InFile(SerializeFor(path, tensor), path));
      RUNNEL_RETURN_IF_ERROR(pending.emplace_back(path).Write(bytes));
    }
    for (internal::PendingFile& file : pending) RUNNEL_RETURN_IF_ERROR(file.Commit());
    return absl::OkStatus();
  });
}

}  // namespace runnel
