// _Append, the concatenation that a loop's growing variable is rewritten to.
//
// Its result has room to spare. A tensor that ends where the used part of such an allocation ends
// can grow into that room. The shorter tensors that share the memory do not change by that, so it
// does not matter who still holds them.

#include <atomic>
#include <cstring>
#include <memory>

#include "runnel/base/watched_algorithms.h"
#include "runnel/ops/array/parameters.h"
#include "runnel/ops/array/register.h"
#include "runnel/ops/kernel/kernel.h"
#include "runnel/tensor/tensor_access.h"

namespace runnel::internal {
namespace {

// The first cache line of such an allocation holds the end of the used part. Its cleanup marks it.
using End = std::atomic<const char*>;

void DestroyEnd(void* data, size_t) { std::destroy_at(static_cast<End*>(data)); }

// Whether `tensor` may grow to so many bytes. If so, the room is its own from now on.
bool Claim(const Tensor& tensor, size_t bytes) {
  Allocation* const allocation = TensorAccess::allocation(tensor);
  if (allocation == nullptr || allocation->cleanup != &DestroyEnd) return false;
  const auto* const begin = static_cast<const char*>(tensor.data());
  const char* end = begin + tensor.TotalBytes();
  return begin - static_cast<char*>(allocation->data()) + bytes <= allocation->bytes &&
         static_cast<End*>(allocation->data())->compare_exchange_strong(end, begin + bytes);
}

// Room for half as much again makes all the copying at most three times the final size.
absl::StatusOr<Tensor> AllocateWithRoom(DataType type, const TensorShape& shape, size_t bytes) {
  constexpr size_t kLeastRoom = 4096;
  const auto total = static_cast<int64_t>(kAlignment + bytes + std::max(bytes / 2, kLeastRoom));
  absl::StatusOr<Tensor> room = Tensor::Allocate(DT_UINT8, {total});
  if (!room.ok()) return Tensor::Allocate(type, shape);
  new (room->data()) End(static_cast<char*>(room->data()) + kAlignment + bytes);
  TensorAccess::allocation(*room)->cleanup = &DestroyEnd;
  return TensorAccess::Alias(*room, kAlignment, type, shape);
}

absl::Status AppendShape(ShapeContext& c) {
  const int axis = static_cast<int>(c.attr("axis").Int());
  PartialShape shape = c.input(0);
  for (int i = 1; i < c.num_inputs(); ++i)
    shape.set_dim(axis, AddDims(shape.dim(axis), c.input(i).dim(axis)));
  c.set_output(0, std::move(shape));
  return absl::OkStatus();
}

Kernel Append(KernelSetup& s) {
  s.UseTensors();
  s.set_flops(1);
  return [shape = s.output(0), count = s.num_inputs()](KernelContext& c) -> absl::Status {
    const Tensor& first = c.input_tensor(0);
    const size_t bytes = shape.num_elements() * ElementBytes(first.dtype());
    const bool is_in_place = Claim(first, bytes);
    Tensor result;
    if (is_in_place) {
      result = TensorAccess::Alias(first, 0, first.dtype(), shape);
    } else {
      RUNNEL_ASSIGN_OR_RETURN(result, AllocateWithRoom(first.dtype(), shape, bytes));
    }
    char* to = static_cast<char*>(result.data());
    for (int i = 0; i < count; ++i) {
      const size_t size = c.input_tensor(i).TotalBytes();
      if (i > 0 || !is_in_place) WatchedCopy(c.input<char>(i), size, to);
      to += size;
    }
    return c.set_output(0, std::move(result));
  };
}

}  // namespace

void RegisterAppendOp(OpRegistry& registry) {
  // The rewrite has checked that the sizes before the axis are 1, and that those after it agree.
  registry.Define("_Append")
      .Doc("Joins tensors one after another, in the memory of the first if that has room.")
      .Input("values: N * T")
      .Output("output: T")
      .Attr("N: int >= 2")
      .Attr("T: type")
      .Attr("axis: int >= 0")
      .Shape(AppendShape)
      .Kernel(Append);
}

}  // namespace runnel::internal
