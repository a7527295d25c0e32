// Recurrent cells, and connectionist temporal classification (CTC).
#pragma once

namespace runnel {
class OpRegistry;
}

namespace runnel::internal {

void RegisterCtcDecoderOps(OpRegistry& registry);
void RegisterCtcLossOp(OpRegistry& registry);
void RegisterGruOps(OpRegistry& registry);
void RegisterLstmOps(OpRegistry& registry);
void RegisterBackwardLstmOps(OpRegistry& registry);

inline void RegisterRecurrentOps(OpRegistry& registry) {
  RegisterCtcDecoderOps(registry);
  RegisterCtcLossOp(registry);
  RegisterGruOps(registry);
  RegisterLstmOps(registry);
  RegisterBackwardLstmOps(registry);
}

}  // namespace runnel::internal
