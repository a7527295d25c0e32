#pragma once

#include <string>
#include <vector>

#include "runnel/graph/attr.h"
#include "runnel/graph/schema/op_registry.h"

namespace runnel {

class NodeDef;

namespace internal {
struct ArgSchema;
}

// Stands for whatever the next input argument needs. See FakeInput.
struct FakeInputSpec {
  int count = -1;        // Of a list; -1 takes it from the attrs.
  DataTypeVector types;  // One for all tensors, or one for each; none takes them from the attrs.
};

// An input with a made-up name, for a node that is run alone. What is not given here comes from the
// op's signature, or from attrs that are already set.
inline FakeInputSpec FakeInput() { return {}; }
inline FakeInputSpec FakeInput(DataType type) { return {-1, {type}}; }
inline FakeInputSpec FakeInput(int count) { return {count, {}}; }
inline FakeInputSpec FakeInput(int count, DataType type) { return {count, {type}}; }
FakeInputSpec FakeInput(absl::Span<const DataType> types);
inline FakeInputSpec FakeInput(std::initializer_list<DataType> types) {
  return FakeInput(absl::Span<const DataType>(types));
}

// Makes a NodeDef. Call Input once for each input argument, in order; the attrs that follow from
// the inputs, and those with defaults, are filled in. Finalize returns the first mistake.
class NodeDefBuilder {
 public:
  struct NodeOut {
    NodeOut() = default;
    NodeOut(absl::string_view node, int index, DataType data_type)
        : node(node), index(index), data_type(data_type) {}

    std::string node;
    int index = 0;
    DataType data_type = DT_INVALID;
  };

  // A null `registry` stands for the global one.
  NodeDefBuilder(absl::string_view name, absl::string_view op_name,
                 const OpRegistry* registry = nullptr);

  NodeDefBuilder& Input(const FakeInputSpec& fake);
  NodeDefBuilder& Input(absl::string_view node, int index, DataType type);
  NodeDefBuilder& Input(const NodeOut& source);
  NodeDefBuilder& Input(absl::Span<const NodeOut> list);
  NodeDefBuilder& ControlInput(absl::string_view node);
  NodeDefBuilder& Device(absl::string_view device);

  NodeDefBuilder& Attr(absl::string_view name, Attribute value);
  template <typename T>
  NodeDefBuilder& Attr(absl::string_view name, absl::Span<const T> values) {
    return Attr(name, Attribute(std::vector<Stored<T>>(values.begin(), values.end())));
  }
  template <typename T>
  NodeDefBuilder& Attr(absl::string_view name, const std::vector<T>& values) {
    return Attr(name, Attribute(std::vector<Stored<T>>(values.begin(), values.end())));
  }
  template <typename T>
  NodeDefBuilder& Attr(absl::string_view name, std::initializer_list<T> values) {
    return Attr(name, absl::Span<const T>(values));
  }

  absl::Status Finalize(NodeDef* node_def, bool consume = false) const;

  const std::string& node_name() const { return name_; }

 private:
  // The element type under which an Attribute keeps a list of T.
  template <typename T>
  using Stored = std::conditional_t<
      std::is_integral_v<T> && !std::is_same_v<T, bool>, int64_t,
      std::conditional_t<
          std::is_floating_point_v<T>, float,
          std::conditional_t<std::is_convertible_v<T, absl::string_view>, std::string,
                             std::conditional_t<std::is_same_v<T, TensorShape>, PartialShape, T>>>>;

  // Null, with an error noted, if the op has no more.
  const internal::ArgSchema* NextArg();
  void AddInputs(const internal::ArgSchema& arg, absl::Span<const NodeOut> sources);
  Attribute AttrOrDefault(const std::string& name) const;

  std::string name_;
  std::string op_name_;
  const OpSchema* schema_;
  AttrMap attrs_;
  std::string device_;
  std::vector<std::string> inputs_;
  std::vector<std::string> control_inputs_;
  size_t num_args_ = 0;
  absl::Status status_;
};

}  // namespace runnel
