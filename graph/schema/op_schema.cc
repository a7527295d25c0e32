#include "runnel/graph/schema/op_schema.h"

#include <algorithm>

namespace runnel::internal {

int64_t ArgLength(const ArgSchema& arg, const AttrMap& attrs) {
  // An attr may be unchecked, and callers add lengths up.
  constexpr int64_t kLongest = int64_t{1} << 40;
  if (!arg.number_attr.empty())
    return std::clamp<int64_t>(attrs[arg.number_attr].Int(), 0, kLongest);
  if (!arg.type_list_attr.empty()) return attrs[arg.type_list_attr].list_size();
  return 1;
}

DataType ArgType(const ArgSchema& arg, const AttrMap& attrs, int64_t i) {
  if (!arg.type_attr.empty()) return BaseType(attrs[arg.type_attr].Type());
  if (!arg.type_list_attr.empty()) return BaseType(attrs[arg.type_list_attr].Types()[i]);
  return arg.type;
}

const ArgSchema& ArgAt(const std::vector<ArgSchema>& args, const AttrMap& attrs, int64_t index) {
  for (const ArgSchema& arg : args) {
    index -= ArgLength(arg, attrs);
    if (index < 0) return arg;
  }
  return args.back();
}

}  // namespace runnel::internal
