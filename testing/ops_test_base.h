#pragma once

#include <deque>
#include <memory>

#include "gtest/gtest.h"
#include "runnel/ops/custom/node_def_builder.h"
#include "runnel/testing/test_tensors.h"

namespace runnel {

namespace internal {
class LoneNode;
}

// A fixture that runs one op: fill node_def() with a NodeDefBuilder, call InitOp, add the inputs in
// order, call RunOpKernel, and read GetOutput.
class OpsTestBase : public ::testing::Test {
 public:
  OpsTestBase();
  ~OpsTestBase() override;

  NodeDef* node_def() { return node_def_.get(); }
  void set_node_def(const NodeDef& node_def);

  // Checks node_def() against its op's signature, and constructs the OpKernel of a user's op.
  absl::Status InitOp();
  const DataTypeVector& input_types() const { return input_types_; }
  const DataTypeVector& output_types() const { return output_types_; }

  // The next input, filled with zeros. The pointer stays valid as more are added.
  Tensor* AddInput(DataType type, const TensorShape& shape);
  template <typename T>
  void AddInput(const TensorShape& shape, const std::function<T(int)>& value_at) {
    test::FillFn<T>(AddInput(DataTypeToEnum<T>::value, shape), value_at);
  }
  template <typename T>
  void AddInputFromArray(const TensorShape& shape, absl::Span<const T> values) {
    test::FillValues<T>(AddInput(DataTypeToEnum<T>::value, shape), values);
  }
  // The same, with each value converted to T.
  template <typename T, typename Source>
  void AddInputFromList(const TensorShape& shape, std::initializer_list<Source> values) {
    test::FillValues<T, Source>(AddInput(DataTypeToEnum<T>::value, shape), values);
  }

  // May be called again, with the same inputs or, after inputs_.clear(), with others.
  absl::Status RunOpKernel();

  // These throw std::out_of_range, which fails the test, if there is no such tensor.
  const Tensor& GetInput(int i) const { return inputs_.at(i); }
  Tensor* GetOutput(int i) { return &outputs_.at(i); }

  Allocator* allocator() const { return cpu_allocator(); }

 protected:
  std::deque<Tensor> inputs_;

 private:
  std::unique_ptr<NodeDef> node_def_;
  std::unique_ptr<internal::LoneNode> node_;
  DataTypeVector input_types_;
  DataTypeVector output_types_;
  std::vector<Tensor> outputs_;
};

}  // namespace runnel
