// The gradients of pooling. Where a window's maximum occurs twice, the first gets the gradient.

#include <algorithm>
#include <cstring>

#include "runnel/base/watched_algorithms.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/kernel/kernel.h"
#include "runnel/ops/nn/pool_window.h"
#include "runnel/ops/nn/register.h"
#include "runnel/simd/convolution/pool_gradient.h"

namespace runnel::internal {
namespace {

using simd::PoolRun;

// The last is the gradient of the first: it picks from a tensor of the input's shape.
enum class Kind { kMax, kAverage, kMaxSecondOrder };

Dims ListAttr(const AttrMap& attrs, absl::string_view name) {
  return Dims(attrs[name].Ints().begin(), attrs[name].Ints().end());
}

absl::Status GradientShape(Kind kind, int spatial_rank, ShapeContext& c) {
  PartialShape image = c.input(0);
  if (kind == Kind::kAverage) {
    RUNNEL_ASSIGN_OR_RETURN(image, c.input_as_shape(0, "orig_input_shape"));
    RUNNEL_RETURN_IF_ERROR(image.Validate());
  }
  RUNNEL_ASSIGN_OR_RETURN(image, WithRank(image, spatial_rank + 2, "the original input"));
  std::optional<Dims> ksize = ListAttr(c.attrs(), "ksize"),
                      strides = ListAttr(c.attrs(), "strides");
  if (c.num_inputs() > 3) {
    RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(3), 1, "ksize"));
    RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(4), 1, "strides"));
    ksize = c.input_ints(3);
    strides = c.input_ints(4);
  }
  PartialShape pooled = PartialShape::OfRank(image.rank());
  if (ksize && strides) {
    RUNNEL_ASSIGN_OR_RETURN(const Window window,
                            SlidePoolWindow(c.attrs(), image, spatial_rank, *ksize, *strides));
    pooled = window.OutputShape(window.channels);
  }
  const int gradient = kind == Kind::kAverage ? 1 : 2;
  for (int i = 1; i <= gradient; ++i) {
    const PartialShape& wanted = i == 2 && kind == Kind::kMaxSecondOrder ? image : pooled;
    if (c.input(i).IsCompatibleWith(wanted)) continue;
    return InvalidArgument(i == gradient ? "grad" : "orig_output", " must be ", wanted,
                           " for an input of ", image, ", got ", c.input(i));
  }
  c.set_output(0, kind == Kind::kMaxSecondOrder ? MergeShapes(pooled, c.input(1)) : image);
  return absl::OkStatus();
}

// The pointers are those of the run's first window and first output.
using RunLoop = void (*)(const PoolRun& run, const void* input, const void* gradient, void* result);

template <Kind kKind, typename T>
void ScalarLoop(const PoolRun& run, const void* input, const void* gradient, void* result) {
  const auto* x = static_cast<const T*>(input);
  const auto* g = static_cast<const T*>(gradient);
  auto* to = static_cast<T*>(result);
  for (size_t output = 0; output < run.pixels * run.length; ++output) {
    const size_t first = output / run.length * run.step + output % run.length;
    size_t best = first;
    for (size_t line = 0; line < run.taps[0] * run.taps[1]; ++line) {
      size_t at = first + line / run.taps[1] * run.strides[0] + line % run.taps[1] * run.strides[1];
      for (size_t tap = 0; tap < run.taps[2]; ++tap, at += run.strides[2]) {
        if (kKind == Kind::kAverage) to[at] += g[output] / run.divisor;
        if (kKind != Kind::kAverage && x[at] > x[best]) best = at;
      }
    }
    if (kKind == Kind::kMax) to[best] += g[output];
    if (kKind == Kind::kMaxSecondOrder) to[output] = g[best];
  }
}

template <Kind kKind>
RunLoop ChooseLoop(DataType type, bool suits_vectors) {
  if (type == DT_DOUBLE) return ScalarLoop<kKind, double>;
  if (kKind == Kind::kMaxSecondOrder || !suits_vectors) return ScalarLoop<kKind, float>;
  return [](const PoolRun& run, const void* input, const void* gradient, void* result) {
    const auto* g = static_cast<const float*>(gradient);
    auto* to = static_cast<float*>(result);
    if (kKind == Kind::kAverage) return simd::AddAveragePoolGradient(run, g, to);
    simd::AddMaxPoolGradient(run, static_cast<const float*>(input), g, to);
  };
}

// Windows overlap, so each thread takes whole images.
struct PoolGradientKernel {
  void operator()(KernelContext& c) const {
    const size_t inputs = axes[0].input * axes[1].input * axes[2].input * channels;
    const size_t outputs = axes[0].output * axes[1].output * axes[2].output * channels;
    const bool picks = kind == Kind::kMaxSecondOrder;
    const size_t result_bytes = (picks ? outputs : inputs) * bytes;
    c.ParallelFor(images, 0.3 * (inputs + outputs), [&](size_t image, size_t end) {
      for (; image < end; ++image) {
        if (!writes_all) WatchedFill(c.output<char>() + image * result_bytes, result_bytes);
        for (int64_t z = 0; outputs > 0 && z < axes[0].output; ++z) {
          for (int64_t y = 0; y < axes[1].output; ++y) RunLine(c, image, z, y);
        }
      }
    });
  }

  // Neighbouring windows that lie wholly inside the line make one run.
  void RunLine(const KernelContext& c, size_t image, int64_t z, int64_t y) const {
    const auto& [planes, height, width] = axes;
    const simd::IndexRange zs = Covered(planes, z), ys = Covered(height, y);
    const size_t line_stride = width.input * channels;
    const size_t input_line = (image * planes.input + zs.begin) * height.input + ys.begin;
    const size_t output_line = (image * planes.output + z) * height.output + y;
    const int64_t last_inside = (width.input + width.pad_before - width.size) / width.stride;
    for (int64_t x = 0; x < width.output;) {
      const simd::IndexRange xs = Covered(width, x);
      const bool is_inside = static_cast<int64_t>(xs.size()) == width.size;
      const PoolRun run = {
          .taps = {zs.size(), ys.size(), xs.size()},
          .strides = {height.input * line_stride, line_stride, channels},
          .length = channels,
          .pixels = static_cast<size_t>(
              is_inside ? std::min({width.output, last_inside + 1, x + longest_run}) - x : 1),
          .step = width.stride * channels,
          .divisor = zs.size() * ys.size() * xs.size()};
      const size_t in = (input_line * line_stride + xs.begin * channels) * bytes;
      const size_t out = (output_line * width.output + x) * channels * bytes;
      x += run.pixels;
      NoteWork(10 + 0.3 * run.pixels * run.divisor * channels);
      if (run.divisor == 0) continue;
      if (kind == Kind::kAverage) {
        loop(run, nullptr, c.input<char>(1) + out, c.output<char>() + in);
      } else if (kind == Kind::kMax) {
        loop(run, c.input<char>(0) + in, c.input<char>(2) + out, c.output<char>() + in);
      } else {
        loop(run, c.input<char>(0) + in, c.input<char>(2) + in, c.output<char>() + out);
      }
    }
  }

  Kind kind;
  RunLoop loop;
  std::array<WindowAxis, 3> axes;
  size_t images;
  size_t channels;
  size_t bytes;
  int64_t longest_run;
  bool writes_all = false;  // Whether `loop` stores every element, rather than adding to some.
};

absl::StatusOr<Kernel> PoolGradient(Kind kind, int spatial_rank, RunLoop (*choose)(DataType, bool),
                                    KernelSetup& s) {
  const TensorShape& image = kind == Kind::kAverage ? s.output(0) : s.input(0);
  RUNNEL_ASSIGN_OR_RETURN(const Window window, SlidePoolWindow(s.attrs(), image, spatial_rank,
                                                               PoolWindowEntries(s, 3, "ksize"),
                                                               PoolWindowEntries(s, 4, "strides")));
  // Where channels come first, each is an image of one channel.
  const size_t channels = window.layout.channels_first ? 1 : window.channels;
  const size_t taps = CountTaps(window.axes);
  constexpr size_t kMaxTapsAtOnce = 1 << 18;  // Between two chances to interrupt the run.
  const int64_t longest_run = 1 + kMaxTapsAtOnce / std::max<size_t>(1, taps * channels);
  const DataType type = s.output_type(0);
  const bool suits_vectors = channels > 1 && taps <= simd::kMaxPoolGradientTaps;
  PoolGradientKernel kernel{kind,        choose(type, suits_vectors),
                            window.axes, window.batch * window.channels / channels,
                            channels,    static_cast<size_t>(DataTypeSize(type)),
                            longest_run};
  const auto tiles = [](const WindowAxis& axis) {
    return axis.size == axis.stride && axis.output * axis.size >= axis.pad_before + axis.input;
  };
  if (kind == Kind::kMax && type == DT_FLOAT && suits_vectors &&
      std::ranges::all_of(window.axes, tiles)) {
    kernel.writes_all = true;
    s.AllowInPlace(0);
    kernel.loop = [](const PoolRun& run, const void* input, const void* gradient, void* result) {
      simd::WriteMaxPoolGradient(run, static_cast<const float*>(input),
                                 static_cast<const float*>(gradient), static_cast<float*>(result));
    };
  }
  return kernel;
}

template <Kind kKind>
void Define(OpRegistry& registry, absl::string_view name, PoolForm form, absl::string_view doc) {
  // Only MaxPool3DGrad has a type attr of its own for the forward tensors.
  const bool has_two_types = kKind == Kind::kMax && form == PoolForm::k3D;
  OpBuilder op = registry.Define(name);
  if (kKind == Kind::kAverage) {
    op.Parameter("orig_input_shape: int32");
  } else {
    const char* const type = has_two_types ? "TInput" : "T";
    op.Input(Text("orig_input: ", type)).Input(Text("orig_output: ", type));
  }
  op.Doc(doc).Input("grad: T").Output("output: T").ComputesInFloat();
  AddPoolWindow(op, form);
  if (has_two_types) {
    op.Attr("T: {half, bfloat16, float} = DT_FLOAT")
        .Attr("TInput: {half, bfloat16, float} = DT_FLOAT");
  } else {
    op.Attr(kKind == Kind::kMax ? "T: {floattype} = DT_FLOAT" : "T: {floattype}");
  }
  const int rank = SpatialRank(form);
  op.ShapeClosure([=](ShapeContext& c) {
      return GradientShape(kKind, rank, c);
    }).Kernel([=](KernelSetup& s) { return PoolGradient(kKind, rank, ChooseLoop<kKind>, s); });
}

}  // namespace

void RegisterBackwardPoolingOps(OpRegistry& registry) {
  using enum Kind;
  using enum PoolForm;
  Define<kMax>(registry, "MaxPoolGrad", k2DWithExplicitPadding,
               "Gives the gradient of MaxPool, which goes to the first maximum of each window.");
  Define<kMax>(registry, "MaxPoolGradV2", k2DFromInputs,
               "Is MaxPoolGrad with the window's size and strides as inputs.");
  Define<kMax>(registry, "MaxPool3DGrad", k3D,
               "Gives the gradient of MaxPool3D, which goes to the first maximum of each window.");
  Define<kMaxSecondOrder>(
      registry, "MaxPoolGradGrad", k2D,
      "Gives the gradient of MaxPoolGrad: the element of `grad` at each window's maximum.");
  Define<kMaxSecondOrder>(registry, "MaxPoolGradGradV2", k2DFromInputs,
                          "Is MaxPoolGradGrad with the window's size and strides as inputs.");
  Define<kMaxSecondOrder>(
      registry, "MaxPool3DGradGrad", k3D,
      "Gives the gradient of MaxPool3DGrad: the element of `grad` at each window's maximum.");
  Define<kAverage>(registry, "AvgPoolGrad", k2D, "Gives the gradient of AvgPool.");
  Define<kAverage>(registry, "AvgPool3DGrad", k3D, "Gives the gradient of AvgPool3D.");
}

}  // namespace runnel::internal
