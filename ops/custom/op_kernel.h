// The kernel of a user's op. docs/custom-ops.md has a whole example.
#pragma once

#include <memory>
#include <vector>

#include "absl/functional/function_ref.h"
#include "runnel/graph/attr.h"

// In an OpKernel's constructor or Compute: unless `condition` holds, fails with the absl::Status
// that follows it, and returns.
#define OP_REQUIRES(context, condition, ...) \
  do {                                       \
    if (!(condition)) {                      \
      (context)->SetStatus(__VA_ARGS__);     \
      return;                                \
    }                                        \
  } while (false)

// The same if `...`, an absl::Status, is an error.
#define OP_REQUIRES_OK(context, ...)                         \
  do {                                                       \
    const ::absl::Status runnel_status = (__VA_ARGS__);      \
    OP_REQUIRES(context, runnel_status.ok(), runnel_status); \
  } while (false)

namespace runnel {

class NodeDef;
struct OpSchema;

namespace internal {
class KernelContext;
}

// A node, as its kernel sees it. Here and below, an index that does not exist throws
// std::out_of_range, which becomes the run's error.
class KernelNode {
 public:
  KernelNode(std::string name, const OpSchema& schema, AttrMap attrs);

  const std::string& name() const { return name_; }
  const std::string& type_string() const;
  const OpSchema& schema() const { return *schema_; }
  const AttrMap& attrs() const { return attrs_; }
  // The name, the op and the attrs; it lists no inputs. Needs runnel/proto/node_def.pb.h.
  const NodeDef& def() const { return *def_; }

  int num_inputs() const { return static_cast<int>(input_types_.size()); }
  int num_outputs() const { return static_cast<int>(output_types_.size()); }
  DataType input_type(int i) const { return input_types_.at(i); }
  DataType output_type(int i) const { return output_types_.at(i); }
  const DataTypeVector& input_types() const { return input_types_; }
  const DataTypeVector& output_types() const { return output_types_; }

  bool HasAttr(absl::string_view attr) const { return attrs_.Find(attr) != nullptr; }
  template <typename T>
  absl::Status GetAttr(absl::string_view attr, T* value) const {
    return GetNodeAttr(attrs_, attr, value);
  }

 private:
  std::string name_;
  const OpSchema* schema_;
  AttrMap attrs_;
  DataTypeVector input_types_;
  DataTypeVector output_types_;
  std::shared_ptr<const NodeDef> def_;
};

class OpKernelConstruction : public KernelNode {
 public:
  using KernelNode::KernelNode;

  // An error unless the node has exactly these types.
  absl::Status MatchSignature(absl::Span<const DataType> inputs,
                              absl::Span<const DataType> outputs) const;

  // Keeps the first error.
  void SetStatus(const absl::Status& status) { status_.Update(status); }
  void CtxFailure(const absl::Status& status) { SetStatus(status); }
  const absl::Status& status() const { return status_; }

 private:
  absl::Status status_;
};

class OpKernelContext;

// A session makes one object for each node, and keeps it. Concurrent runs call Compute at once.
class OpKernel : public KernelNode {
 public:
  explicit OpKernel(OpKernelConstruction* construction) : KernelNode(*construction) {}
  OpKernel(const OpKernel&) = delete;
  OpKernel& operator=(const OpKernel&) = delete;
  virtual ~OpKernel() = default;

  // Must set every output, or an error. An exception is an error too.
  virtual void Compute(OpKernelContext* context) = 0;
};

// The tensors of a list argument.
class OpInputList {
 public:
  int size() const { return static_cast<int>(tensors_.size()); }
  const Tensor& operator[](int i) const { return tensors_.at(i); }
  auto begin() const { return tensors_.begin(); }
  auto end() const { return tensors_.end(); }

 private:
  friend class OpKernelContext;

  std::vector<Tensor> tensors_;
};

class OpOutputList {
 public:
  int size() const { return size_; }
  absl::Status allocate(int i, const TensorShape& shape, Tensor** output);
  void set(int i, const Tensor& tensor);
  Tensor* operator[](int i);

 private:
  friend class OpKernelContext;

  int Index(int i) const;

  OpKernelContext* context_ = nullptr;
  int first_ = 0;
  int size_ = 0;
};

// One call of Compute. Indices count the tensors of lists one by one; names are the arguments'.
class OpKernelContext {
 public:
  OpKernelContext(const OpKernel& kernel, internal::KernelContext& context)
      : kernel_(kernel), context_(context) {}

  const OpKernel& op_kernel() const { return kernel_; }
  int num_inputs() const { return kernel_.num_inputs(); }
  int num_outputs() const { return kernel_.num_outputs(); }
  DataType input_dtype(int i) const { return kernel_.input_type(i); }
  DataType expected_output_dtype(int i) const { return kernel_.output_type(i); }

  // A kernel may keep an input, or give it as an output, but must not write to it.
  const Tensor& input(int i) const;
  absl::Status input(absl::string_view name, const Tensor** tensor) const;
  absl::Status input_list(absl::string_view name, OpInputList* list) const;

  // Numbers are left uninitialised. The shape must be one that the shape function allows.
  absl::Status allocate_output(int i, const TensorShape& shape, Tensor** output);
  absl::Status allocate_output(absl::string_view name, const TensorShape& shape, Tensor** output);
  // Allocates: the memory of an input is never reused, so `forwarded_input` becomes -1.
  absl::Status forward_input_or_allocate_output(absl::Span<const int> candidate_inputs, int i,
                                                const TensorShape& shape, Tensor** output,
                                                int* forwarded_input = nullptr);
  absl::Status allocate_temp(DataType type, const TensorShape& shape, Tensor* temporary) const;
  void set_output(int i, const Tensor& tensor);
  absl::Status set_output(absl::string_view name, const Tensor& tensor);
  absl::Status output_list(absl::string_view name, OpOutputList* list);
  // Null until the output is set.
  Tensor* mutable_output(int i) const;

  // Calls body(begin, end) over [0, count), on the session's threads if the work is worth it.
  void ParallelFor(int64_t count, double nanoseconds_each,
                   absl::FunctionRef<void(int64_t begin, int64_t end)> body) const;

  // Keeps the first error.
  void SetStatus(const absl::Status& status) { status_.Update(status); }
  void CtxFailure(const absl::Status& status) { SetStatus(status); }
  const absl::Status& status() const { return status_; }

 private:
  const OpKernel& kernel_;
  internal::KernelContext& context_;
  absl::Status status_;
};

}  // namespace runnel
