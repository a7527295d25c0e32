#include "runnel/executor/planning/matrix_reads.h"

#include "runnel/executor/passes/canonical.h"
#include "runnel/executor/passes/contraction.h"

namespace runnel::internal {
namespace {

// A variable's value, perhaps under another shape. The bodies of regions have no shapes of their
// own.
struct Read {
  const Variable* variable;
  PartialShape shape;
};

std::optional<MatrixForm> FormIn(const Node& reader, int input, const PartialShape& shape) {
  if (input != 1 || !shape.IsFullyDefined()) return std::nullopt;
  if (KindOf(reader) == OpKind::kProduct && shape.rank() == 2) {
    const bool transposed = reader.attrs()["transpose_b"].Bool() || reader.attrs()["adj_y"].Bool();
    return MatrixForm{shape.dim(transposed), shape.dim(!transposed), transposed};
  }
  const std::optional<Contraction> product =
      KindOf(reader) == OpKind::kEinsum ? Contraction::Of(reader) : std::nullopt;
  const std::optional<bool> transposed = product ? product->AsOneProduct() : std::nullopt;
  if (!transposed) return std::nullopt;
  return MatrixForm{product->Count(product->depth), product->Count(product->columns), *transposed};
}

}  // namespace

void MatrixReads::Add(const Subgraph& subgraph,
                      absl::FunctionRef<Variable*(const Endpoint&)> variable_of) {
  HashMap<Endpoint, Read> reads;
  for (Node* node : subgraph.graph->nodes()) {
    const std::string& op = node->type_string();
    for (int i = 0; i < node->num_inputs(); ++i) {
      if (const Variable* variable = variable_of(node->input(i))) {
        if (op == "ReadVariableOp") {
          reads[{node, 0}] = {variable, variable->Shape().value_or(TensorShape())};
        } else if (op.starts_with("ResourceGather")) {
          Note(*variable, std::nullopt);
        }
        continue;
      }
      const auto found = reads.find(node->input(i));
      if (found == reads.end() || op == "Shape") continue;
      const Read read = found->second;
      if (op == "Identity") {
        reads[{node, 0}] = read;
      } else if (op == "Reshape" && i == 0) {
        reads[{node, 0}] = {read.variable, node->output_shape(0)};
      } else {
        Note(*read.variable, FormIn(*node, i, read.shape));
      }
    }
  }
}

void MatrixReads::Note(const Variable& variable, const std::optional<MatrixForm>& form) {
  const auto [entry, is_new] = forms_.try_emplace(&variable, form);
  if (!is_new && entry->second != form) entry->second.reset();
}

const MatrixForm* MatrixReads::FormOf(const Variable& variable) const {
  const auto found = forms_.find(&variable);
  return found == forms_.end() || !found->second ? nullptr : &*found->second;
}

}  // namespace runnel::internal
