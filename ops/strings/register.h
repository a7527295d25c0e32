#pragma once

namespace runnel {
class OpRegistry;
}

namespace runnel::internal {

void RegisterCharacterOps(OpRegistry& registry);
void RegisterEncodingOps(OpRegistry& registry);
void RegisterHashingOps(OpRegistry& registry);
void RegisterNumberTextOps(OpRegistry& registry);
void RegisterPatternOps(OpRegistry& registry);
void RegisterStringJoiningOps(OpRegistry& registry);
void RegisterStringSplittingOps(OpRegistry& registry);
void RegisterUnicodeOps(OpRegistry& registry);
void RegisterUnicodeScriptOp(OpRegistry& registry);
void RegisterDecompressingOp(OpRegistry& registry);

inline void RegisterStringOps(OpRegistry& registry) {
  RegisterCharacterOps(registry);
  RegisterEncodingOps(registry);
  RegisterHashingOps(registry);
  RegisterNumberTextOps(registry);
  RegisterPatternOps(registry);
  RegisterStringJoiningOps(registry);
  RegisterStringSplittingOps(registry);
  RegisterUnicodeOps(registry);
  RegisterUnicodeScriptOp(registry);
  RegisterDecompressingOp(registry);
}

}  // namespace runnel::internal
