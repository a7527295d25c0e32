#include "runnel/simd/elementwise/activation.h"

#include "runnel/simd/elementwise/compiled_formula.h"

namespace runnel::internal::simd {

template <typename T>
void Activate(const Activation& activation, T* values, size_t count, size_t rows, size_t stride) {
  const auto apply = [&](const Operation& operation) {
    ApplyUnaryToRows(operation, values, count, rows, stride);
  };
  switch (activation.kind) {
    case Activation::Kind::kNone:
      return;
    case Activation::Kind::kClamp:
      return apply({Opcode::kClamp, {activation.min, activation.max}});
    case Activation::Kind::kLeakyRelu:
      return apply({Opcode::kLeakyRelu, {activation.alpha}});
    case Activation::Kind::kTanh:
      return apply({Opcode::kTanh});
    case Activation::Kind::kSigmoid:
      return apply({Opcode::kSigmoid});
    case Activation::Kind::kSwish:
      return apply({Opcode::kSwish});
    case Activation::Kind::kElu:
      return apply({Opcode::kElu});
    case Activation::Kind::kSelu:
      return apply({Opcode::kSelu});
    case Activation::Kind::kSoftplus:
      return apply({Opcode::kSoftplus});
    case Activation::Kind::kGelu:
      return apply({Opcode::kGelu});
    case Activation::Kind::kGeluTanh:
      return apply({Opcode::kGeluTanh});
  }
}
template void Activate(const Activation&, float*, size_t, size_t, size_t);
template void Activate(const Activation&, double*, size_t, size_t, size_t);

}  // namespace runnel::internal::simd
