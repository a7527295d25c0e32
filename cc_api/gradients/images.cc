// Gradients of resizing, cropping and transforming images.

#include "runnel/cc_api/gradients/context.h"
#include "runnel/cc_api/gradients/register.h"

namespace runnel::internal {
namespace {

Term ImageSize(Term images) { return Packed({DimOf(images, 1), DimOf(images, 2)}); }

void RegisterResizing(GradientTable& table) {
  table.Add("ResizeBilinear ResizeBicubic", [](GradientContext& c) {
    const Term x = c.input(0);
    const std::string backward = c.node().type_string() + "Grad";
    const Term model = x.type() == DT_DOUBLE ? x : CastTo(x, DT_FLOAT);
    c.Set(0, CastTo(c.OpWithAttrs(backward.c_str(), {c.grad(), model}), x.type()));
  });
  table.Add("ResizeNearestNeighbor", [](GradientContext& c) {
    c.Set(0, c.OpWithAttrs("ResizeNearestNeighborGrad", {c.grad(), ImageSize(c.input(0))}));
  });
  table.Add("ResizeBilinearGrad ResizeBicubicGrad ResizeNearestNeighborGrad",
            [](GradientContext& c) {
              const std::string& op = c.node().type_string();
              const std::string forward = op.substr(0, op.rfind("Grad"));
              if (!c.wants(0)) return;
              c.Set(0, c.OpWithAttrs(forward.c_str(), {c.grad(), ImageSize(c.input(0))}));
            });
}

void ScaleAndTranslateGradient(GradientContext& c) {
  if (!c.wants(0)) return;
  const Term x = c.input(0);
  c.Set(0, CastTo(c.OpWithAttrs("ScaleAndTranslateGrad",
                                {c.grad(), CastTo(x, DT_FLOAT), c.input(2), c.input(3)}),
                  x.type()));
}

// As in TensorFlow, the boxes get the gradient of a bilinear crop whatever the method.
void CropGradient(GradientContext& c) {
  const Term image = c.input(0), boxes = c.input(1), indices = c.input(2);
  if (c.wants(0)) {
    const DataType type = image.type() == DT_DOUBLE ? DT_DOUBLE : DT_FLOAT;
    c.Set(0, CastTo(c.OpWithAttrs("CropAndResizeGradImage",
                                  {c.grad(), boxes, indices, ShapeOf(image)}, {{"T", type}}),
                    image.type()));
  }
  if (!c.wants(1)) return;
  const Term pixels = image.type() == DT_BFLOAT16 ? CastTo(image, DT_FLOAT) : image;
  c.Set(1, Op("CropAndResizeGradBoxes", {c.grad(), pixels, boxes, indices}));
}

// Each row of `transforms` is a 3 x 3 matrix without its last entry, which is 1. A run fails if one
// has no inverse.
Term InverseTransforms(Term transforms) {
  const Term ones = Op("Fill", {Packed({DimOf(transforms, 0), 1}), Constant(transforms, 1)});
  const Term matrices = Op("Reshape", {Op("ConcatV2", {transforms, ones, 1}), Dims{-1, 3, 3}});
  const Term entries = Op("Reshape", {Op("MatrixInverse", {matrices}), Dims{-1, 9}});
  const Term parts = Op("SplitV", {entries, Dims{8, 1}, 1}, {{"num_split", 2}});
  return parts[0] / parts[1];
}

// As in TensorFlow, the gradient is transformed back. That is exact only for a transform that maps
// pixels to pixels one to one.
void ProjectiveGradient(GradientContext& c) {
  if (!c.wants(0)) return;
  c.Set(0, c.OpWithAttrs("ImageProjectiveTransformV2",
                         {c.grad(), InverseTransforms(c.input(1)), ImageSize(c.input(0))}));
}

// The patches of an image of positions say where each element came from, with 0 for the padding.
// The image may have any number of sides.
void PatchesGradient(GradientContext& c) {
  const Term x = c.input(0), sides = Tail(Head(ShapeOf(x), -1), 1), pixels = ProductOf(sides);
  const Term positions =
      Op("Reshape", {Op("Range", {1, pixels + 1, 1}), Joined({Dims{1}, sides, Dims{1}})});
  const Term ids =
      Op("Reshape", {c.OpWithAttrs(c.node().type_string().c_str(), {positions}), Dims{-1}}) - 1;
  const Term by_image = Op("Reshape", {c.grad(), Packed({DimOf(x, 0), SizeOf(ids), DimOf(x, -1)})});
  const Dims swap = {1, 0, 2};
  const Term sums = Op("UnsortedSegmentSum", {Op("Transpose", {by_image, swap}), ids, pixels});
  c.Set(0, ReshapeLike(Op("Transpose", {sums, swap}), x));
}

// The value is the greatest channel, and the range is its distance from the least. The saturation
// is range / value, and the hue is a constant plus lean / (6 range), where the lean is the channel
// after the greatest less the one before it.
void HsvGradient(GradientContext& c) {
  const auto channels = [](Term x) { return Op("Unpack", {x}, {{"num", 3}, {"axis", -1}}); };
  const Term x = channels(c.input(0)), g = channels(c.grad()), value = channels(c.output())[2];
  const Term least = Op("Minimum", {Op("Minimum", {x[0], x[1]}), x[2]}), range = value - least;
  // Of equal channels, the first counts as the greatest and the last as the least.
  const auto one_hot = [&](Term extreme, int first) {
    const auto is = [&](int i) { return CastTo(Op("Equal", {x[i], extreme}), x.type()); };
    Terms flags(3);
    flags[first] = is(first);
    flags[1] = (1 - flags[first]) * is(1);
    flags[2 - first] = 1 - flags[first] - flags[1];
    return flags;
  };
  const Terms is_greatest = one_hot(value, 0), is_least = one_hot(least, 2);
  const auto lean_slope = [&](int i) {
    return is_greatest[(i + 2) % 3] - is_greatest[(i + 1) % 3];
  };
  const auto over = [](Term a, Term b) { return Op("DivNoNan", {a, b}); };
  const Term lean = lean_slope(0) * x[0] + lean_slope(1) * x[1] + lean_slope(2) * x[2];
  const Term for_lean = over(g[0], range * 6);
  const Term per_value = Masked(Op("Greater", {value, 0}), over(g[1], value));
  const Term for_range = per_value - over(for_lean * lean, range);
  const Term for_value = g[2] - over(per_value * range, value) + for_range;
  Terms results;
  for (int i = 0; i < 3; ++i)
    results.push_back(is_greatest[i] * for_value - is_least[i] * for_range +
                      lean_slope(i) * for_lean);
  c.Set(0, Op("Pack", {results}, {{"axis", -1}}));
}

}  // namespace

void RegisterImageGradients(GradientTable& table) {
  RegisterResizing(table);
  table.Add("ScaleAndTranslate", ScaleAndTranslateGradient);
  table.Add("CropAndResize", CropGradient);
  table.Add("ImageProjectiveTransformV2 ImageProjectiveTransformV3", ProjectiveGradient);
  table.Add("ExtractImagePatches ExtractVolumePatches", PatchesGradient);
  table.Add("RGBToHSV", HsvGradient);
  table.AddZero(
      "DrawBoundingBoxes ExtractGlimpse SampleDistortedBoundingBox SampleDistortedBoundingBoxV2 "
      "StatelessSampleDistortedBoundingBox");
  table.AddLacking(
      "ResizeArea HSVToRGB NonMaxSuppressionV5 CombinedNonMaxSuppression AdjustContrast "
      "AdjustContrastv2 AdjustHue AdjustSaturation ScaleAndTranslateGrad CropAndResizeGradImage "
      "CropAndResizeGradBoxes DrawBoundingBoxesV2 ExtractGlimpseV2");
}

}  // namespace runnel::internal
