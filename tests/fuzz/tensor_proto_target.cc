// TensorFromProto, and both ways of writing what it gives.

#include <utility>

#include "runnel/tensor/runtime_types.h"
#include "runnel/tensor/tensor_proto.h"
#include "runnel/tests/fuzz/samples.h"
#include "runnel/tests/fuzz/target.h"

namespace runnel::fuzz {
namespace {

constexpr void (Tensor::* kWriters[])(TensorProto*) const = {&Tensor::AsProtoField,
                                                             &Tensor::AsProtoTensorContent};

Seeds TensorProtoSeeds() {
  Seeds seeds;
  TensorProto proto;
  for (const Tensor& tensor : SampleTensors()) {
    for (const auto write : kWriters) {
      (tensor.*write)(&proto);
      seeds.push_back(Serialize(proto));
    }
  }
  // TensorFlow may also store strings as content: their lengths, and then their bytes.
  Tensor(DT_STRING, {2}).AsProtoField(&proto);
  proto.clear_string_val();
  proto.set_tensor_content("\2\1abc");
  seeds.push_back(Serialize(proto));
  return seeds;
}

absl::Status ReadTensorProto(absl::string_view input) {
  TensorProto proto;
  if (!Parse(std::string(input), proto)) return InvalidArgument("not a TensorProto");
  RUNNEL_ASSIGN_OR_RETURN(const Tensor tensor, TensorFromProto(proto));
  Require(tensor.dtype() == proto.dtype() && tensor.shape() == PartialShape(proto.tensor_shape()));
  Require(tensor.DebugString().starts_with(DataTypeString(tensor.dtype())));
  for (const auto write : kWriters) {
    TensorProto written;
    (tensor.*write)(&written);
    const absl::StatusOr<Tensor> again = TensorFromProto(std::move(written));
    Require(again.ok() ? internal::SameBits(*again, tensor)
                       : absl::IsResourceExhausted(again.status()));
  }
  return absl::OkStatus();
}

}  // namespace

Target TensorProtoTarget() {
  return {
      .name = "tensor_proto",
      .seeds = TensorProtoSeeds,
      .mutate = [](std::string input,
                   Mutator& mutator) { return mutator.BytesOf(TensorProto(), std::move(input)); },
      .parse = ReadTensorProto,
      // Room for two copies of content that is large enough to be taken over.
      .memory_limit = 160 << 10};
}

}  // namespace runnel::fuzz
