#include <memory>
#include <utility>

#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/nn/attention/attention_kernel.h"
#include "runnel/ops/nn/attention/placed_matrices.h"
#include "runnel/ops/nn/register.h"
#include "runnel/tensor/handle.h"

namespace runnel::internal {
namespace {

// Internal ops are in no file, so an attr can be a handle.
struct FormObject final : Object {
  explicit FormObject(AttentionForm given) : form(std::move(given)) {}

  std::string Describe() const override { return "the form of an attention"; }

  AttentionForm form;
};

const AttentionForm& FormOf(const AttrMap& attrs) {
  return static_cast<const FormObject*>(ObjectOf(attrs["form"].TensorValue()))->form;
}

// Whether `size` and `other` broadcast. If so, `size` becomes the result.
bool Broadcast(int64_t& size, int64_t other) {
  if (size != 1 && other != 1 && !DimsAgree(size, other)) return false;
  size = size == 1 ? other : other == 1 ? size : MergeDims(size, other);
  return true;
}

// The rewrite has checked every size but the numbers of queries and keys.
absl::Status AttentionShape(ShapeContext& c) {
  const AttentionForm& form = FormOf(c.attrs());
  int64_t queries = SizeAlong(c.input(0), form.queries.row_axis);
  int64_t keys = SizeAlong(c.input(1), form.keys.row_axis);
  int input = 3;
  for (const AttentionForm::Mask& mask : form.masks) {
    for (const AttentionForm::Term& term : mask.terms) {
      const PartialShape& shape = c.input(input++);
      if (Broadcast(queries, SizeAlong(shape, term.matrices.row_axis)) &&
          Broadcast(keys, SizeAlong(shape, term.matrices.column_axis))) {
        continue;
      }
      return InvalidArgument("incompatible shapes: the mask ", shape,
                             " does not broadcast with the scores of the queries ", c.input(0),
                             " and the keys ", c.input(1));
    }
  }
  if (!DimsAgree(SizeAlong(c.input(0), form.queries.column_axis),
                 SizeAlong(c.input(1), form.keys.column_axis))) {
    return InvalidArgument("inner dimensions differ: the queries are ", c.input(0),
                           ", the keys are ", c.input(1));
  }
  if (!DimsAgree(keys, SizeAlong(c.input(2), form.values.row_axis))) {
    return InvalidArgument("inner dimensions differ: there are ", keys, " keys, the values are ",
                           c.input(2));
  }
  const AttentionForm::Matrices& results = form.results;
  Dims sizes(results.column_axis + 1);
  for (const auto& [size, axis] : results.batch) sizes[axis] = size;
  if (results.row_axis >= 0) sizes[results.row_axis] = queries;
  sizes.back() = SizeAlong(c.input(2), form.values.column_axis);
  c.set_output(0, sizes);
  return absl::OkStatus();
}

Kernel Attention(KernelSetup& s) {
  const AttentionForm& form = FormOf(s.attrs());
  const int64_t queries = SizeAlong(s.output(0), form.results.row_axis);
  return AttentionKernel(s, form, s.output(0).Count(0, -1) / queries, queries,
                         SizeAlong(s.input(2), form.values.row_axis));
}

}  // namespace

AttrMap AttentionAttrs(AttentionForm form) {
  return {{"form", MakeHandle(DT_VARIANT, std::make_shared<FormObject>(std::move(form)))}};
}

void RegisterAttentionOp(OpRegistry& registry) {
  registry.Define(kAttentionOp)
      .Doc("Averages the values for each query, with weights from its products with the keys.")
      .Input("queries: T")
      .Input("keys: T")
      .Input("values: T")
      .Input("masks: Tmasks")
      .Output("output: T")
      .Attr("T: {float, double}")
      .Attr("Tmasks: list(type) >= 0")
      .Attr("form: tensor")
      .Shape(AttentionShape)
      .Kernel(Attention);
}

}  // namespace runnel::internal
