// Ops that translate axes, and vectors with an entry for each axis, from one layout such as NHWC to
// another.

#include <algorithm>
#include <string>

#include "runnel/base/excerpt.h"
#include "runnel/base/interrupt_watch.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/array/register.h"
#include "runnel/ops/compute/run_mover.h"
#include "runnel/ops/kernel/kernel.h"

namespace runnel::internal {
namespace {

// The place in dst_format of each letter of src_format. If `spatial`, only D, H and W count.
Dims Destinations(const AttrMap& attrs, bool spatial) {
  std::string from = attrs["src_format"].String(), to = attrs["dst_format"].String();
  const auto is_left_out = [&](char x) { return spatial && x != 'D' && x != 'H' && x != 'W'; };
  std::erase_if(from, is_left_out);
  std::erase_if(to, is_left_out);
  Dims places;
  for (const char letter : from) places.push_back(static_cast<int64_t>(to.find(letter)));
  return places;
}

absl::Status FormatsShape(ShapeContext& c) {
  const std::string& from = c.attr("src_format").String();
  const std::string& to = c.attr("dst_format").String();
  const auto is_once_in_each = [&](char letter) {
    return std::ranges::count(from, letter) == 1 && std::ranges::count(to, letter) == 1;
  };
  if ((from.size() == 4 || from.size() == 5) && to.size() == from.size() &&
      std::ranges::all_of(from, is_once_in_each)) {
    return UnchangedShape(c);
  }
  return InvalidArgument(
      "src_format and dst_format must be orders of the same 4 or 5 letters, got ",
      QuotedExcerpt(from), " and ", QuotedExcerpt(to));
}

absl::Status PermuteShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(FormatsShape(c));
  const PartialShape& x = c.input(0);
  const int64_t axes = std::ssize(c.attr("src_format").String());
  if (x.unknown_rank()) return absl::OkStatus();
  if (x.rank() == 0 || x.rank() > 2 || (x.rank() == 2 && !DimsAgree(x.dim(1), 2)) ||
      (!DimsAgree(x.dim(0), axes) && x.dim(0) != axes - 2)) {
    return InvalidArgument("x must hold ", axes, " or ", axes - 2, " numbers or pairs, got shape ",
                           x);
  }
  if (x.dim(0) == axes - 2 && std::ssize(Destinations(c.attrs(), true)) != x.dim(0)) {
    return InvalidArgument("x has shape ", x, ", so src_format must hold ", x.dim(0),
                           " of D, H and W, got ", QuotedExcerpt(c.attr("src_format").String()));
  }
  return absl::OkStatus();
}

absl::StatusOr<Kernel> Permute(KernelSetup& s) {
  const bool spatial = s.input(0).dim(0) < std::ssize(s.attr("src_format").String());
  return [places = Destinations(s.attrs(), spatial),
          mover = RunMover(s.input_type(0), s.input(0).Count(1))](KernelContext& c) {
    mover.Scatter(c.input(0), places.data(), std::ssize(places), c.output());
  };
}

// An axis out of range wraps around. As in TensorFlow, one that is still negative after one turn is
// the last, unless it is a multiple of the rank.
template <typename T>
void MapAxes(const KernelContext& c, const Dims& places, int64_t count) {
  const int64_t rank = std::ssize(places);
  for (const int64_t i : Watched(count)) {
    const int64_t given = c.input<T>(0)[i];
    int64_t axis = given + (given >> 63 & rank);
    if (axis < 0 || axis >= rank) axis %= rank;
    c.output<T>()[i] = static_cast<T>(places[axis < 0 ? rank - 1 : axis]);
  }
}

absl::StatusOr<Kernel> DimMap(KernelSetup& s) {
  return [map = s.input_type(0) == DT_INT32 ? &MapAxes<int32_t> : &MapAxes<int64_t>,
          places = Destinations(s.attrs(), false),
          count = s.input(0).num_elements()](KernelContext& c) { map(c, places, count); };
}

OpBuilder DefineTranslation(OpRegistry& registry, absl::string_view name) {
  OpBuilder op = registry.Define(name);
  op.Input("x: T")
      .Output("y: T")
      .Attr("T: {int32, int64} = DT_INT32")
      .Attr("src_format: string = 'NHWC'")
      .Attr("dst_format: string = 'NCHW'");
  return op;
}

}  // namespace

void RegisterDataFormatOps(OpRegistry& registry) {
  DefineTranslation(registry, "DataFormatVecPermute")
      .Doc("Reorders a number or a pair for each axis, or each spatial one, for another layout.")
      .Shape(PermuteShape)
      .Kernel(Permute);
  DefineTranslation(registry, "DataFormatDimMap")
      .Doc("Gives the place in dst_format of each axis of src_format.")
      .Shape(FormatsShape)
      .Kernel(DimMap);
}

}  // namespace runnel::internal
