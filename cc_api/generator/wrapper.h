// The C++ class of an op, described without any C++ text.
#pragma once

#include <string>
#include <vector>

#include "runnel/graph/schema/op_registry.h"
#include "runnel/graph/schema/op_schema.h"

namespace runnel::internal {

struct Wrapper {
  struct Arg {
    std::string name;
    const ArgSchema* schema;
  };
  struct Attr {
    std::string name;
    std::string setter;
    const AttrSchema* schema;
  };

  const OpSchema* op;
  std::string name;
  std::vector<std::string> aliases;
  std::vector<Arg> inputs;
  std::vector<Arg> outputs;
  // The attrs that follow from the inputs are in neither list.
  std::vector<Attr> required_attrs;
  std::vector<Attr> optional_attrs;
};

// One for each op but Const, which is written by hand, in the order of the ops' names.
std::vector<Wrapper> DescribeWrappers(const OpRegistry& registry);

}  // namespace runnel::internal
