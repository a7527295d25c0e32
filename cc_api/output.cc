#include "runnel/cc_api/output.h"

#include <algorithm>
#include <utility>

#include "absl/hash/hash.h"
#include "runnel/cc_api/build_op.h"
#include "runnel/cc_api/scope_state.h"
#include "runnel/graph/graph.h"
#include "runnel/graph/schema/op_schema.h"

namespace runnel {

Operation::Operation(const Operation& other) = default;
Operation::Operation(Operation&& other) noexcept
    : node_(std::exchange(other.node_, nullptr)), context_(std::move(other.context_)) {}
Operation& Operation::operator=(const Operation& other) = default;
Operation& Operation::operator=(Operation&& other) noexcept {
  node_ = std::exchange(other.node_, nullptr);
  context_ = std::move(other.context_);
  return *this;
}
Operation::~Operation() = default;

Output Operation::input(int i) const {
  const Endpoint source = i >= 0 && i < num_inputs() ? node_->input(i) : Endpoint();
  Operation producer = *this;
  producer.node_ = source.node;
  return Output(std::move(producer), source.index);
}

Output Operation::output(int i) const { return Output(*this, i); }

uint64_t Operation::hash(int index) const { return absl::Hash<Endpoint>()({node_, index}); }

PartialShape Output::shape() const {
  return node() ? node()->output_shape(index_) : PartialShape();
}

std::string Output::name() const { return node() ? Endpoint{node(), index_}.name() : ""; }

OpOutputs::OpOutputs(const Operation& op, int arg) : missing_(op, op.num_outputs()) {
  if (!op.node() || arg < 0 || arg >= std::ssize(op.node()->schema().outputs)) return;
  const int end = internal::ArgOutput(op, arg + 1).index();
  for (int i = internal::ArgOutput(op, arg).index(); i < end; ++i) emplace_back(op, i);
}

OpOutputs::OpOutputs(const OpOutputs& other) = default;
OpOutputs& OpOutputs::operator=(const OpOutputs& other) = default;
OpOutputs::~OpOutputs() = default;

namespace internal {

Output ArgOutput(const Operation& op, int arg) {
  int64_t index = 0;
  for (int i = 0; op.node() && i < arg; ++i) {
    // The attrs of an imported node may give any length.
    const int64_t length = ArgLength(op.node()->schema().outputs[i], op.node()->attrs());
    index += std::clamp<int64_t>(length, 0, op.num_outputs() - index);
  }
  return Output(op, static_cast<int>(index));
}

absl::Status CheckBelongs(const Graph& graph, const Node* node) {
  if (graph.Contains(node)) return absl::OkStatus();
  if (!node) return InvalidArgument("is empty: it was never set, or it could not be built");
  return InvalidArgument("(node \"", node->name(),
                         "\") belongs to another graph, or to the inside of a Cond or ",
                         "While, which a value can leave only as a result");
}

}  // namespace internal
}  // namespace runnel
