#include "runnel/tests/fuzz/samples.h"

#include <algorithm>
#include <set>
#include <type_traits>

#include "runnel/tests/conformance/recorded_case.h"
#include "runnel/tests/fuzz/target.h"

namespace runnel::fuzz {
namespace {

template <typename T>
Tensor Counting(const TensorShape& shape) {
  Tensor tensor(DataTypeToEnum<T>::value, shape);
  int count = 0;
  for (T& element : tensor.flat<T>()) {
    if constexpr (std::is_same_v<T, std::string>) {
      element.assign(++count % 5, 'a');
    } else {
      element = T(++count);
    }
  }
  return tensor;
}

}  // namespace

std::vector<Tensor> SampleTensors() {
  std::vector<Tensor> tensors;
  for (const TensorShape& shape :
       {TensorShape(), TensorShape{4}, TensorShape{2, 1, 3}, TensorShape{3, 0}}) {
#define RUNNEL_ADD(T, ENUM) tensors.push_back(Counting<T>(shape));
    RUNNEL_INTERNAL_FOR_EACH_TYPE(RUNNEL_ADD)
#undef RUNNEL_ADD
  }
  return tensors;
}

std::vector<std::string> RecordedStrings(const std::string& family, absl::string_view op) {
  std::set<std::string> strings;
  for (const conformance::RecordedCase& c : conformance::FamilyCases(family)) {
    const auto has_op = [&](const NodeDef& node) { return node.op() == op; };
    if (c.is_refused() || std::ranges::none_of(c.graph.node(), has_op)) continue;
    for (const Tensor& feed : c.feeds) {
      if (feed.dtype() != DT_STRING) continue;
      for (const std::string& text : feed.flat<std::string>()) {
        if (text.size() <= kMaxInputBytes / 4) strings.insert(text);
      }
    }
  }
  return {strings.begin(), strings.end()};
}

}  // namespace runnel::fuzz
