#include "runnel/ops/array/index_resolver.h"

#include <algorithm>

#include "runnel/base/interrupt_watch.h"
#include "runnel/ops/array/parameters.h"
#include "runnel/ops/kernel/dispatch.h"

namespace runnel::internal {
namespace {

using ResolvedTypes = IndexTypes::With<int16_t, uint16_t>;

// Returns whether all the indices are in range. The others get the position -1.
template <typename Index>
bool ResolveAll(const void* data, int64_t count, absl::Span<const int64_t> limits,
                int64_t* positions) {
  const auto* indices = static_cast<const Index*>(data);
  bool all_valid = true;
  if (limits.size() == 1) {
    const uint64_t limit = limits[0];
    for (const int64_t i : Watched(count)) {
      const int64_t index = indices[i];
      positions[i] = index;
      if (static_cast<uint64_t>(index) >= limit) [[unlikely]] {
        positions[i] = -1;
        all_valid = false;
      }
    }
    return all_valid;
  }
  for (const int64_t i : Watched(count)) {
    uint64_t position = 0;
    bool valid = true;
    for (const uint64_t limit : limits) {
      const auto index = static_cast<uint64_t>(int64_t{*indices++});
      valid &= index < limit;
      position = position * limit + index;
    }
    positions[i] = valid ? static_cast<int64_t>(position) : -1;
    all_valid &= valid;
  }
  return all_valid;
}

template <typename Index>
int64_t ReadIndex(const void* data, int64_t i) {
  return static_cast<const Index*>(data)[i];
}

}  // namespace

absl::Status CheckBadIndicesPolicy(const AttrMap& attrs) {
  const std::string& policy = attrs["bad_indices_policy"].String();
  if (policy.empty() || policy == "DEFAULT" || policy == "ERROR" || policy == "IGNORE") {
    return absl::OkStatus();
  }
  return InvalidArgument("bad_indices_policy must be DEFAULT, ERROR or IGNORE, got \"", policy,
                         "\"");
}

IndexResolver::IndexResolver(KernelSetup& s, int input, TensorShape positions, Dims limits)
    : loop_(ForType(ResolvedTypes(), s.input_type(input),
                    []<typename Index>() { return &ResolveAll<Index>; })),
      read_(ForType(ResolvedTypes(), s.input_type(input),
                    []<typename Index>() { return &ReadIndex<Index>; })),
      input_(input),
      count_(positions.num_elements()),
      limits_(std::move(limits)),
      shape_(std::move(positions)),
      tuples_(shape_.rank() < s.input(input).rank()),
      ignores_(tuples_ && s.attr("bad_indices_policy").String() == "IGNORE") {
  s.ReserveScratch(count_ * sizeof(int64_t));
}

IndexResolver IndexResolver::ForScalars(KernelSetup& s, int input, int64_t limit) {
  return {s, input, s.input(input), Dims{limit}};
}

IndexResolver IndexResolver::ForTuples(KernelSetup& s, int input, const TensorShape& indexed) {
  const TensorShape& indices = s.input(input);
  return {s, input, TensorShape(indices.Subshape(0, -1)),
          indexed.Subshape(0, static_cast<int>(indices.dim(-1))).dim_sizes()};
}

absl::Status IndexResolver::Error(const KernelContext& c) const {
  const auto* positions = c.scratch<int64_t>();
  const int64_t bad = std::find(positions, positions + count_, -1) - positions;
  const int64_t depth = std::ssize(limits_);
  Dims index(depth);
  for (int64_t i = 0; i < depth; ++i) index[i] = read_(c.input(input_), bad * depth + i);
  const std::string name = "indices" + PositionText(bad, shape_);
  if (tuples_) return InvalidArgument(name, " = ", index, " does not lie within ", limits_);
  return InvalidArgument(name, " = ", index[0], " is not in [0, ", limits_[0], ")");
}

}  // namespace runnel::internal
