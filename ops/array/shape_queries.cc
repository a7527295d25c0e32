// Ops that tell a tensor's shape, and compute with shapes.

#include <algorithm>
#include <cstring>
#include <utility>

#include "runnel/base/interrupt_watch.h"
#include "runnel/ops/array/parameters.h"
#include "runnel/ops/array/register.h"
#include "runnel/ops/kernel/dispatch.h"
#include "runnel/ops/kernel/kernel.h"

namespace runnel::internal {
namespace {

// What an op tells of a shape, with kUnknownDim for what is not known yet.
using Question = Dims (*)(const PartialShape&);

Dims SizesOf(const PartialShape& shape) { return shape.dim_sizes(); }
Dims CountOf(const PartialShape& shape) { return {shape.num_elements()}; }
Dims RankOf(const PartialShape& shape) { return {shape.rank()}; }

absl::Status AnswerShape(ShapeContext& c, Question question) {
  for (int i = 0; i < c.num_inputs(); ++i) {
    const PartialShape& input = c.input(i);
    c.set_output(i, question == SizesOf ? PartialShape({input.rank()}) : PartialShape::Scalar());
    if (input.unknown_rank()) continue;
    Dims answer = question(input);
    for (int64_t& value : answer) {
      RUNNEL_RETURN_IF_ERROR(CheckCountFits(value, c.output_type(i), "out_type"));
      if (value == kUnknownDim) value = kUnknownValue;
    }
    c.set_output_ints(i, answer);
  }
  return absl::OkStatus();
}

Kernel Answer(KernelSetup& s, Question question) {
  std::vector<Tensor> answers;
  for (int i = 0; i < s.num_inputs(); ++i) {
    answers.push_back(MakeInts(s.output_type(i), s.output(i), question(s.input(i))));
  }
  return [answers = std::move(answers)](KernelContext& c) {
    for (int i = 0; i < std::ssize(answers); ++i) {
      const size_t bytes = answers[i].TotalBytes();
      if (bytes > 0) std::memcpy(c.output(i), answers[i].data(), bytes);
    }
  };
}

OpBuilder DefineQuestion(OpRegistry& registry, absl::string_view name, Question question) {
  OpBuilder op = registry.Define(name);
  op.TakesHandles();
  op.ShapeClosure([question](ShapeContext& c) {
      return AnswerShape(c, question);
    }).Kernel([question](KernelSetup& s) { return Answer(s, question); });
  return op;
}

absl::Status BroadcastArgsShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(0), 1, "s0"));
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(1), 1, "s1"));
  const auto [shorter, longer] = std::minmax({c.input(0).dim(0), c.input(1).dim(0)});
  c.set_output(0, {shorter == kUnknownDim ? kUnknownDim : longer});
  return absl::OkStatus();
}

template <typename T>
absl::Status BroadcastSizes(const KernelContext& c, int64_t rank0, int64_t rank1) {
  const T* s0 = c.input<T>(0);
  const T* s1 = c.input<T>(1);
  const int64_t rank = std::max(rank0, rank1);
  for (const int64_t back : Watched(1, rank + 1, kStepNanoseconds)) {
    const T a = back <= rank0 ? s0[rank0 - back] : 1;
    const T b = back <= rank1 ? s1[rank1 - back] : 1;
    if (a != b && a != 1 && b != 1) {
      return InvalidArgument("shapes ", Dims(s0, s0 + rank0), " and ", Dims(s1, s1 + rank1),
                             " cannot be broadcast together");
    }
    c.output<T>()[rank - back] = a == 1 ? b : a;
  }
  return absl::OkStatus();
}

absl::StatusOr<Kernel> BroadcastArgs(KernelSetup& s) {
  const auto loop =
      ForType(IndexTypes(), s.input_type(0), []<typename T>() { return &BroadcastSizes<T>; });
  return [loop, rank0 = s.input(0).dim(0), rank1 = s.input(1).dim(0)](KernelContext& c) {
    return loop(c, rank0, rank1);
  };
}

}  // namespace

void RegisterShapeQueryOps(OpRegistry& registry) {
  DefineQuestion(registry, "Shape", SizesOf)
      .Doc("Gives a tensor's shape as a vector.")
      .Input("input: T")
      .Output("output: out_type")
      .Attr("T: type")
      .Attr("out_type: {int32, int64} = DT_INT32");
  DefineQuestion(registry, "ShapeN", SizesOf)
      .Doc("Gives each tensor's shape as a vector.")
      .Input("input: N * T")
      .Output("output: N * out_type")
      .Attr("N: int >= 1")
      .Attr("T: type")
      .Attr("out_type: {int32, int64} = DT_INT32");
  DefineQuestion(registry, "Size", CountOf)
      .Doc("Gives a tensor's number of elements.")
      .Input("input: T")
      .Output("output: out_type")
      .Attr("T: type")
      .Attr("out_type: {int32, int64} = DT_INT32");
  DefineQuestion(registry, "Rank", RankOf)
      .Doc("Gives a tensor's number of dimensions.")
      .Input("input: T")
      .Output("output: int32")
      .Attr("T: type");
  registry.Define("BroadcastArgs")
      .Doc("Gives the shape that two shapes broadcast to.")
      .Input("s0: T")
      .Input("s1: T")
      .Output("r0: T")
      .Attr("T: {int32, int64} = DT_INT32")
      .Shape(BroadcastArgsShape)
      .Kernel(BroadcastArgs);
}

}  // namespace runnel::internal
