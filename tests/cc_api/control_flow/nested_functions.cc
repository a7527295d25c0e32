#include "runnel/tests/cc_api/control_flow/nested_functions.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"

namespace runnel::test {
namespace {

constexpr char kArguments[] = R"(
  input_arg { name: 'flag' type: DT_BOOL } input_arg { name: 'x' type: DT_FLOAT }
  input_arg { name: 'v' type: DT_RESOURCE })";

// It turns the flag off, so that a loop runs it once.
std::string Function(const std::string& name, const std::string& nodes, const std::string& result) {
  return absl::Substitute(R"(function {
    signature {
      name: '$0' $1 output_arg { name: 'off' type: DT_BOOL }
      output_arg { name: 'output' type: DT_FLOAT } output_arg { name: 'same' type: DT_RESOURCE }
    }
    node_def { name: 'not' op: 'LogicalNot' input: 'flag' } $2
    ret { key: 'off' value: 'not:y:0' } ret { key: 'output' value: '$3' }
    ret { key: 'same' value: 'v' }
  })",
                          name, kArguments, nodes, result);
}

std::string Caller(const CallerForm& form, const std::string& function, bool is_outermost) {
  const auto func = [](const char* key, const std::string& name) {
    return absl::Substitute(" attr { key: '$0' value { func { name: '$1' } } }", key, name);
  };
  const auto types = [](const char* key) {
    return absl::Substitute(
        " attr { key: '$0' value { list { type: [DT_BOOL, DT_FLOAT, DT_RESOURCE] } } }", key);
  };
  const std::string& op = form.op;
  std::string selector, attrs = types("Tin") + types("Tout");
  if (op == "Name") {
    attrs = "";
  } else if (op.ends_with("Call")) {
    attrs += func("f", function);
  } else if (op.ends_with("While")) {
    attrs = types("T") + func("cond", "is_on") + func("body", function);
  } else if (op.ends_with("If")) {
    selector = "'flag',";
    attrs += func("then_branch", function) + func("else_branch", "keep") +
             " attr { key: 'Tcond' value { type: DT_BOOL } }";
  } else {
    selector = is_outermost ? "'index'," : "'index:y:0',";
    attrs += absl::Substitute(
        " attr { key: 'branches' value { list { func { name: 'keep' } func { name: '$0' } } } }",
        function);
  }
  if (form.is_inlined) attrs += " attr { key: '_lower_using_switch_merge' value { b: true } }";
  return absl::Substitute(R"(
    $0 { name: 'index' op: 'Cast' input: 'flag' attr { key: 'SrcT' value { type: DT_BOOL } }
         attr { key: 'DstT' value { type: DT_INT32 } } }
    $0 { name: 'y' op: '$1' input: [$2 'flag', 'x', 'v'] $3 })",
                          is_outermost ? "node" : "node_def", op == "Name" ? function : op,
                          selector, attrs);
}

}  // namespace

std::string NestedFunctions(const std::vector<CallerForm>& callers, const std::string& nodes,
                            const std::string& result, const std::string& more) {
  const auto name = [](size_t level) { return absl::StrCat("f", level); };
  std::string library = Function(name(callers.size() - 1), nodes + more, result);
  for (size_t i = 1; i < callers.size(); ++i) {
    library += Function(name(i - 1), Caller(callers[i], name(i), false),
                        callers[i].op == "Name" ? "y:output:0" : "y:output:1");
  }
  return absl::Substitute(R"(
    node { name: 'flag' op: 'Placeholder' attr { key: 'dtype' value { type: DT_BOOL } } }
    node { name: 'x' op: 'Placeholder' attr { key: 'dtype' value { type: DT_FLOAT } } }
    node { name: 'v' op: 'VarHandleOp' attr { key: 'dtype' value { type: DT_FLOAT } }
           attr { key: 'shape' value { shape {} } } attr { key: 'shared_name' value { s: 'v' } } }
    $0
    library { $1 $2 function {
      signature { name: 'is_on' $3 output_arg { name: 'on' type: DT_BOOL } }
      ret { key: 'on' value: 'flag' }
    } })",
                          Caller(callers[0], name(0), true), library, Function("keep", "", "x"),
                          kArguments);
}

std::string FloatNode(const std::string& name, const std::string& op,
                      const std::vector<std::string>& inputs) {
  std::string text = absl::Substitute("node_def { name: '$0' op: '$1'", name, op);
  for (const std::string& input : inputs) absl::StrAppend(&text, " input: '", input, "'");
  return absl::StrCat(text, " attr { key: '", op.ends_with("VariableOp") ? "dtype" : "T",
                      "' value { type: DT_FLOAT } } }");
}

}  // namespace runnel::test
