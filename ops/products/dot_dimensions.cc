#include "runnel/ops/products/dot_dimensions.h"

#include <array>
#include <optional>

#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/unknown_field_set.h"
#include "runnel/base/errors.h"
#include "runnel/graph/inference/shape_rules.h"

namespace runnel::internal {
namespace {

// The message's fields 1 to 4: the contracted axes of each operand, then their batch axes.
using AxisLists = std::array<Dims, 4>;
constexpr int kContracted = 0, kBatch = 2;

std::optional<AxisLists> ParseAxes(absl::string_view serialized) {
  using google::protobuf::UnknownField;
  // Far more than the lists of the highest rank take.
  constexpr size_t kMaxBytes = 1 << 16;
  google::protobuf::UnknownFieldSet fields;
  if (serialized.size() > kMaxBytes ||
      !fields.ParseFromArray(serialized.data(), static_cast<int>(serialized.size()))) {
    return std::nullopt;
  }
  AxisLists lists;
  for (int i = 0; i < fields.field_count(); ++i) {
    const UnknownField& field = fields.field(i);
    if (field.number() > std::ssize(lists)) continue;
    Dims& list = lists[field.number() - 1];
    if (field.type() == UnknownField::TYPE_VARINT) {
      list.push_back(static_cast<int64_t>(field.varint()));
    }
    if (field.type() != UnknownField::TYPE_LENGTH_DELIMITED) continue;
    const absl::string_view packed = field.length_delimited();
    const auto size = static_cast<int>(packed.size());
    google::protobuf::io::CodedInputStream stream(reinterpret_cast<const uint8_t*>(packed.data()),
                                                  size);
    while (stream.CurrentPosition() < size) {
      uint64_t axis;
      if (!stream.ReadVarint64(&axis)) return std::nullopt;
      list.push_back(static_cast<int64_t>(axis));
    }
  }
  return lists;
}

}  // namespace

absl::StatusOr<EinsumEquation> DotEquation(absl::string_view serialized, const PartialShape& lhs,
                                           const PartialShape& rhs) {
  const std::optional<AxisLists> parsed = ParseAxes(serialized);
  if (!parsed) return InvalidArgument("dimension_numbers is not a serialized DotDimensionNumbers");
  const AxisLists& lists = *parsed;
  EinsumEquation equation;
  equation.output_rank_known = !lhs.unknown_rank() && !rhs.unknown_rank();
  if (!equation.output_rank_known) return equation;

  constexpr int64_t kUnlabelled = -1;
  const PartialShape* const shapes[] = {&lhs, &rhs};
  equation.operands = {Dims(lhs.rank(), kUnlabelled), Dims(rhs.rank(), kUnlabelled)};
  for (const int group : {kBatch, kContracted}) {
    const auto refusal = [&](absl::string_view rule) {
      return InvalidArgument("the ", group == kBatch ? "batch" : "contracted", " axes ",
                             lists[group], " of ", lhs, " and ", lists[group + 1], " of ", rhs,
                             " must ", rule);
    };
    if (lists[group].size() != lists[group + 1].size()) return refusal("be equal in number");
    for (size_t i = 0; i < lists[group].size(); ++i) {
      const int64_t label = std::ssize(equation.sizes);
      int64_t size = kUnknownDim;
      for (const int side : {0, 1}) {
        const int64_t axis = lists[group + side][i];
        Dims& labels = equation.operands[side];
        if (axis < 0 || axis >= std::ssize(labels)) return refusal("be in range");
        if (labels[axis] != kUnlabelled) return refusal("not be named twice");
        const int64_t own = shapes[side]->dim(static_cast<int>(axis));
        if (!DimsAgree(size, own)) return refusal("have equal sizes");
        size = MergeDims(size, own);
        labels[axis] = label;
      }
      equation.sizes.push_back(size);
      if (group == kBatch) equation.output.push_back(label);
    }
  }
  for (const int side : {0, 1}) {
    for (int axis = 0; axis < shapes[side]->rank(); ++axis) {
      int64_t& label = equation.operands[side][axis];
      if (label != kUnlabelled) continue;
      label = std::ssize(equation.sizes);
      equation.sizes.push_back(shapes[side]->dim(axis));
      equation.output.push_back(label);
    }
  }
  return equation;
}

}  // namespace runnel::internal
