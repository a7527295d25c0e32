#include "runnel/ops/custom/op_kernel.h"

#include <stdexcept>

#include "runnel/graph/node_spec.h"
#include "runnel/ops/kernel/kernel_context.h"
#include "runnel/proto/node_def.pb.h"

namespace runnel {
namespace {

using internal::ArgSchema;

struct Range {
  int first = 0;
  int size = 0;
};

absl::StatusOr<Range> FindArg(const std::vector<ArgSchema>& args, const AttrMap& attrs,
                              absl::string_view name) {
  int first = 0;
  for (const ArgSchema& arg : args) {
    const int size = static_cast<int>(internal::ArgLength(arg, attrs));
    if (arg.name == name) return Range{first, size};
    first += size;
  }
  return InvalidArgument("the op has no argument \"", name, "\"");
}

absl::StatusOr<int> FindSingle(const std::vector<ArgSchema>& args, const AttrMap& attrs,
                               absl::string_view name) {
  RUNNEL_ASSIGN_OR_RETURN(const Range range, FindArg(args, attrs, name));
  if (range.size == 1) return range.first;
  return InvalidArgument("argument \"", name, "\" is a list of ", range.size, " tensors, not one");
}

DataTypeVector ArgTypes(const std::vector<ArgSchema>& args, const AttrMap& attrs) {
  DataTypeVector types;
  for (const ArgSchema& arg : args) {
    for (int64_t i = 0; i < internal::ArgLength(arg, attrs); ++i) {
      types.push_back(internal::ArgType(arg, attrs, i));
    }
  }
  return types;
}

int Checked(int i, int count, absl::string_view what) {
  if (i >= 0 && i < count) return i;
  throw std::out_of_range(internal::Text("the kernel asked for ", what, " ", i, " of ", count));
}

}  // namespace

KernelNode::KernelNode(std::string name, const OpSchema& schema, AttrMap attrs)
    : name_(std::move(name)),
      schema_(&schema),
      attrs_(std::move(attrs)),
      input_types_(ArgTypes(schema.inputs, attrs_)),
      output_types_(ArgTypes(schema.outputs, attrs_)),
      def_(std::make_shared<NodeDef>(
          internal::NodeRecord(0, {.name = name_, .schema = schema_, .attrs = attrs_}).def())) {}

const std::string& KernelNode::type_string() const { return schema_->name; }

absl::Status OpKernelConstruction::MatchSignature(absl::Span<const DataType> inputs,
                                                  absl::Span<const DataType> outputs) const {
  if (inputs == input_types() && outputs == output_types()) return absl::OkStatus();
  const auto list = [](absl::Span<const DataType> types) {
    return Attribute(DataTypeVector(types.begin(), types.end()));
  };
  return InvalidArgument("the kernel takes ", list(inputs), " and gives ", list(outputs),
                         ", but the node takes ", list(input_types()), " and gives ",
                         list(output_types()));
}

int OpOutputList::Index(int i) const { return first_ + Checked(i, size_, "list element"); }

absl::Status OpOutputList::allocate(int i, const TensorShape& shape, Tensor** output) {
  const int index = Index(i);
  return context_->allocate_output(index, shape, output);
}

void OpOutputList::set(int i, const Tensor& tensor) {
  const int index = Index(i);
  context_->set_output(index, tensor);
}

Tensor* OpOutputList::operator[](int i) {
  const int index = Index(i);
  return context_->mutable_output(index);
}

const Tensor& OpKernelContext::input(int i) const {
  return context_.input_tensor(Checked(i, num_inputs(), "input"));
}

absl::Status OpKernelContext::input(absl::string_view name, const Tensor** tensor) const {
  RUNNEL_ASSIGN_OR_RETURN(const int i, FindSingle(kernel_.schema().inputs, kernel_.attrs(), name));
  *tensor = &input(i);
  return absl::OkStatus();
}

absl::Status OpKernelContext::input_list(absl::string_view name, OpInputList* list) const {
  RUNNEL_ASSIGN_OR_RETURN(const Range range,
                          FindArg(kernel_.schema().inputs, kernel_.attrs(), name));
  list->tensors_.clear();
  for (int i = 0; i < range.size; ++i) list->tensors_.push_back(input(range.first + i));
  return absl::OkStatus();
}

absl::Status OpKernelContext::allocate_output(int i, const TensorShape& shape, Tensor** output) {
  RUNNEL_RETURN_IF_ERROR(context_.AllocateOutput(Checked(i, num_outputs(), "output"), shape));
  *output = &context_.output_tensor(i);
  return absl::OkStatus();
}

absl::Status OpKernelContext::allocate_output(absl::string_view name, const TensorShape& shape,
                                              Tensor** output) {
  RUNNEL_ASSIGN_OR_RETURN(const int i, FindSingle(kernel_.schema().outputs, kernel_.attrs(), name));
  return allocate_output(i, shape, output);
}

absl::Status OpKernelContext::forward_input_or_allocate_output(absl::Span<const int>, int i,
                                                               const TensorShape& shape,
                                                               Tensor** output,
                                                               int* forwarded_input) {
  if (forwarded_input) *forwarded_input = -1;
  return allocate_output(i, shape, output);
}

absl::Status OpKernelContext::allocate_temp(DataType type, const TensorShape& shape,
                                            Tensor* temporary) const {
  RUNNEL_ASSIGN_OR_RETURN(*temporary, Tensor::Allocate(type, shape));
  return absl::OkStatus();
}

void OpKernelContext::set_output(int i, const Tensor& tensor) {
  SetStatus(context_.set_output(Checked(i, num_outputs(), "output"), tensor));
}

absl::Status OpKernelContext::set_output(absl::string_view name, const Tensor& tensor) {
  RUNNEL_ASSIGN_OR_RETURN(const int i, FindSingle(kernel_.schema().outputs, kernel_.attrs(), name));
  return context_.set_output(i, tensor);
}

absl::Status OpKernelContext::output_list(absl::string_view name, OpOutputList* list) {
  RUNNEL_ASSIGN_OR_RETURN(const Range range,
                          FindArg(kernel_.schema().outputs, kernel_.attrs(), name));
  list->context_ = this;
  list->first_ = range.first;
  list->size_ = range.size;
  return absl::OkStatus();
}

void OpKernelContext::ParallelFor(int64_t count, double nanoseconds_each,
                                  internal::LoopBody body) const {
  context_.ParallelFor(count, nanoseconds_each, body);
}

Tensor* OpKernelContext::mutable_output(int i) const {
  Tensor& output = context_.output_tensor(Checked(i, num_outputs(), "output"));
  return output.IsInitialized() ? &output : nullptr;
}

}  // namespace runnel
