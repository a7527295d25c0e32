#include "runnel/ops/array/index_resolver.h"

#include "runnel/base/interrupt_watch.h"
#include "runnel/ops/array/parameters.h"
#include "runnel/ops/compute/fold.h"
#include "runnel/ops/kernel/dispatch.h"

namespace runnel::internal {
namespace {

using ResolvedTypes = IndexTypes::With<int16_t, uint16_t>;

// Returns whether all the indices are in range. The others get the position -1. A tuple has kDepth
// indices, or any number if that is 0.
template <typename Index, size_t kDepth>
bool ResolveTuples(const void* data, int64_t count, absl::Span<const int64_t> given,
                   int64_t* __restrict positions) {
  const auto* indices = static_cast<const Index*>(data);
  const int64_t* __restrict limits = given.data();
  const size_t depth = kDepth > 0 ? kDepth : given.size();
  bool all_valid = true;
  for (int64_t i = 0; i < count; ++i, indices += depth) {
    int64_t position = 0;
#pragma GCC unroll 3
    for (size_t d = 0; d < depth; ++d) {
      const int64_t index = indices[d];
      if (static_cast<uint64_t>(index) >= static_cast<uint64_t>(limits[d])) [[unlikely]] {
        position = -1;
        all_valid = false;
        break;
      }
      position = static_cast<int64_t>(static_cast<uint64_t>(position) * limits[d] + index);
    }
    positions[i] = position;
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
                    [depth = limits.size()]<typename Index>() {
                      return depth == 3 ? &ResolveTuples<Index, 3> : &ResolveTuples<Index, 0>;
                    })),
      widen_(simd::WideningLoopFor(RealLaneOf(s.input_type(input)))),
      flatten_(simd::PairLoopFor(RealLaneOf(s.input_type(input)))),
      read_(ForType(ResolvedTypes(), s.input_type(input),
                    []<typename Index>() { return &ReadIndex<Index>; })),
      input_(input),
      bytes_each_(std::ssize(limits) * DataTypeSize(s.input_type(input))),
      count_(positions.num_elements()),
      limits_(std::move(limits)),
      shape_(std::move(positions)),
      tuples_(shape_.rank() < s.input(input).rank()),
      ignores_(tuples_ && s.attr("bad_indices_policy").String() == "IGNORE") {}

IndexResolver IndexResolver::ForScalars(KernelSetup& s, int input, int64_t limit) {
  return {s, input, s.input(input), Dims{limit}};
}

IndexResolver IndexResolver::ForTuples(KernelSetup& s, int input, const TensorShape& indexed) {
  const TensorShape& indices = s.input(input);
  return {s, input, TensorShape(indices.Subshape(0, -1)),
          indexed.Subshape(0, static_cast<int>(indices.dim(-1))).dim_sizes()};
}

bool IndexResolver::Resolve(const KernelContext& c, int64_t first, int64_t count,
                            int64_t* positions) const {
  for (const auto [at, size] : Pieces(count, 1 + nanoseconds())) {
    const char* indices = c.input<char>(input_) + (first + at) * bytes_each_;
    if (limits_.size() == 1 && widen_(indices, size, limits_[0], positions + at)) continue;
    if (limits_.size() == 2 && flatten_(indices, size, limits_[0], limits_[1], positions + at))
      continue;
    if (!loop_(indices, size, limits_, positions + at) && !ignores_) return false;
  }
  return true;
}

absl::Status IndexResolver::Error(const KernelContext& c) const {
  int64_t bad = 0;
  for (int64_t position; bad + 1 < count_ && Resolve(c, bad, 1, &position);) ++bad;
  const int64_t depth = std::ssize(limits_);
  Dims index(depth);
  for (int64_t i = 0; i < depth; ++i) index[i] = read_(c.input(input_), bad * depth + i);
  const std::string name = "indices" + PositionText(bad, shape_);
  if (tuples_) return InvalidArgument(name, " = ", index, " does not lie within ", limits_);
  return InvalidArgument(name, " = ", index[0], " is not in [0, ", limits_[0], ")");
}

}  // namespace runnel::internal
