#include "runnel/tests/robustness/deadlines/enlargement.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "runnel/graph/tensor_name.h"
#include "runnel/tensor/runtime_types.h"

namespace runnel::robustness {
namespace {

using enum Enlargement::Reach;
using enum Enlargement::Integers;

// The given tensors that the node under test takes as parameters.
std::set<std::string> Parameters(const Trial& trial) {
  std::set<std::string> names;
  const std::vector<const internal::ArgSchema*> args = InputArgs(trial.subject());
  for (size_t i = 0; i < args.size(); ++i) {
    if (!args[i]->is_parameter) continue;
    names.emplace(internal::ParseTensorName(trial.subject().inputs[i]).node);
  }
  return names;
}

bool HoldsIndices(const TrialNode& node) { return internal::IsIndex(node.value.dtype()); }

Dims Scaled(Dims sizes, const Enlargement& e, bool is_any_axis, int64_t factor) {
  for (int i = 0; i < std::ssize(sizes); ++i) {
    if (sizes[i] == e.size && (is_any_axis || i == e.axis)) sizes[i] *= factor;
  }
  return sizes;
}

// A tensor's new shape, or a parameter's new elements. Empty if the enlargement passes it by.
Dims NewSizes(const TrialNode& node, bool is_parameter, const Enlargement& e, int64_t factor) {
  if (!node.is_given()) return {};
  const bool is_chosen = node.name == e.tensor;
  if (is_parameter) {
    const bool grows = e.reach == kSizeAndParameters || (e.reach == kParameter && is_chosen);
    if (!grows || !HoldsIndices(node)) return {};
    return Scaled(internal::ReadInts(node.value), e, true, factor);
  }
  if (e.reach == kParameter || (e.reach == kAlone && !is_chosen)) return {};
  return Scaled(node.value.shape().dim_sizes(), e, e.reach >= kSameSize, factor);
}

Tensor Filled(const Tensor& small, const TensorShape& shape, Enlargement::Integers integers) {
  Tensor large = Tensor::Allocate(small.dtype(), shape).value();
  const int64_t count = large.NumElements();
  if (count == 0) return large;
  // Steps that have no factor in common with the count reach every number below it.
  auto stride = static_cast<int64_t>(0.618 * static_cast<double>(count));
  while (std::gcd(stride, count) != 1) ++stride;
  internal::VisitAnyType(small.dtype(), [&]<typename T>(std::type_identity<T>) {
    T* const to = static_cast<T*>(large.data());
    if constexpr (std::is_arithmetic_v<T> && !std::is_same_v<T, bool>) {
      if (std::is_floating_point_v<T> || integers != kRepeated) {
        const int64_t step = std::is_integral_v<T> && integers == kRising ? 1 : stride;
        for (int64_t i = 0, value = 0; i < count; ++i) {
          to[i] = std::is_integral_v<T> ? static_cast<T>(value) : static_cast<T>(value * 0x1p-22);
          value += value + step < count ? step : step - count;
        }
        return;
      }
    }
    const int64_t times = count / small.NumElements();
    for (int64_t i = 0; i < small.NumElements(); ++i) {
      std::fill_n(to + i * times, times, static_cast<const T*>(small.data())[i]);
    }
  });
  return large;
}

}  // namespace

std::vector<std::vector<Enlargement>> Enlargements(const Trial& trial) {
  std::vector<std::vector<Enlargement>> lists;
  const std::set<std::string> parameters = Parameters(trial);
  for (const TrialNode& node : trial.nodes) {
    if (!node.is_given() || node.value.NumElements() == 0) continue;
    if (parameters.contains(node.name)) {
      if (!HoldsIndices(node)) continue;
      const int64_t largest = std::ranges::max(internal::ReadInts(node.value));
      if (largest > 0) lists.push_back({{node.name, 0, largest, kParameter}});
      continue;
    }
    for (int axis = node.value.dims() - 1; axis >= 0; --axis) {
      std::vector<Enlargement>& list = lists.emplace_back();
      for (const auto integers : {kShuffled, kRising, kRepeated}) {
        for (const auto reach : {kAlone, kSameAxis, kSameSize, kSizeAndParameters}) {
          list.push_back({node.name, axis, node.value.dim_size(axis), reach, integers});
        }
      }
    }
    if (node.value.dtype() == DT_STRING) lists.push_back({{node.name, 0, 0, kText}});
  }
  return lists;
}

Trial Enlarged(Trial trial, const Enlargement& e, int64_t elements) {
  const auto feed = [](TrialNode& node, Tensor value) {
    node.supply = Supply::kFed;
    node.declared = value.shape();
    node.value = std::move(value);
  };
  if (e.reach == kText) {
    TrialNode& node = *trial.Find(e.tensor);
    feed(node, node.value.DeepCopy().value());
    std::string& text = node.value.flat<std::string>()(0);
    while (!text.empty() && std::ssize(text) < elements) text += text;
    return trial;
  }
  const std::set<std::string> parameters = Parameters(trial);
  const auto new_sizes = [&](const TrialNode& node, int64_t factor) {
    return NewSizes(node, parameters.contains(node.name), e, factor);
  };
  const auto fits = [&](int64_t factor) {
    return std::ranges::all_of(trial.nodes, [&](const TrialNode& node) {
      double count = 1;
      for (const int64_t size : new_sizes(node, factor)) count *= std::max<int64_t>(size, 1);
      return count <= static_cast<double>(elements);
    });
  };
  int64_t factor = 2;
  while (factor < elements && fits(2 * factor)) factor *= 2;
  for (TrialNode& node : trial.nodes) {
    const Dims sizes = new_sizes(node, factor);
    if (sizes == new_sizes(node, 1)) continue;
    if (parameters.contains(node.name)) {
      node.value = internal::MakeInts(node.value.dtype(), node.value.shape(), sizes);
    } else {
      feed(node, Filled(node.value, TensorShape(sizes), e.integers));
    }
  }
  // Variables, lists and tables declare the shapes that they hold.
  for (TrialNode& node : trial.nodes) {
    for (const char* name : {"shape", "value_shape", "element_shape"}) {
      const Attribute& attr = node.attrs[name];
      if (e.reach == kAlone || e.reach == kParameter || attr.Shape().rank() < 1) continue;
      const Dims sizes = Scaled(attr.Shape().dim_sizes(), e, e.reach >= kSameSize, factor);
      node.attrs.Set(name, PartialShape(sizes));
    }
  }
  return trial;
}

}  // namespace runnel::robustness
