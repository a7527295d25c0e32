#pragma once

namespace runnel {
class OpRegistry;
}

namespace runnel::internal {

void RegisterCodingOps(OpRegistry& registry);
void RegisterResizingOps(OpRegistry& registry);
void RegisterSuppressionOps(OpRegistry& registry);
void RegisterColorSpaceOps(OpRegistry& registry);
void RegisterCropOps(OpRegistry& registry);
void RegisterScaleAndTranslateOps(OpRegistry& registry);
void RegisterProjectiveTransformOps(OpRegistry& registry);
void RegisterColorAdjustmentOps(OpRegistry& registry);
void RegisterCombinedSuppressionOps(OpRegistry& registry);
void RegisterBoxDrawingOps(OpRegistry& registry);
void RegisterBoxSamplingOps(OpRegistry& registry);
void RegisterGlimpseOps(OpRegistry& registry);
void RegisterVolumePatchOps(OpRegistry& registry);
void RegisterResizedConvolutionOps(OpRegistry& registry);

inline void RegisterImageOps(OpRegistry& registry) {
  RegisterCodingOps(registry);
  RegisterResizingOps(registry);
  RegisterSuppressionOps(registry);
  RegisterColorSpaceOps(registry);
  RegisterCropOps(registry);
  RegisterScaleAndTranslateOps(registry);
  RegisterProjectiveTransformOps(registry);
  RegisterColorAdjustmentOps(registry);
  RegisterCombinedSuppressionOps(registry);
  RegisterBoxDrawingOps(registry);
  RegisterBoxSamplingOps(registry);
  RegisterGlimpseOps(registry);
  RegisterVolumePatchOps(registry);
  RegisterResizedConvolutionOps(registry);
}

}  // namespace runnel::internal
