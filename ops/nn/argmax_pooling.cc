// Pooling that also tells where each maximum lies, and the gradients that use those indices. An
// index counts the elements of its image, or of the whole batch.

#include <optional>

#include "runnel/base/watched_algorithms.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/compute/integer_view.h"
#include "runnel/ops/kernel/dispatch.h"
#include "runnel/ops/kernel/fallible_loop.h"
#include "runnel/ops/nn/pool_window.h"
#include "runnel/ops/nn/register.h"
#include "runnel/ops/nn/window_maxima.h"
#include "runnel/simd/cpu/lane.h"

namespace runnel::internal {
namespace {

enum InputIndex { kImages, kGradient, kIndices };

absl::StatusOr<Window> WindowOf(const AttrMap& attrs, const PartialShape& images) {
  return SlidePoolWindow(attrs, images, 2, attrs["ksize"].Ints(), attrs["strides"].Ints());
}

absl::Status PoolShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const Window window, WindowOf(c.attrs(), c.input(kImages)));
  const int64_t count =
      c.input(kImages).Subshape(c.attr("include_batch_in_index").Bool() ? 0 : 1).num_elements();
  if (count - 1 > LargestIndex(c.output_type(1))) {
    return InvalidArgument(c.output_type(1), " indices cannot number the elements of ",
                           c.input(kImages));
  }
  for (const int output : {0, 1}) c.set_output(output, window.OutputShape(window.channels));
  return absl::OkStatus();
}

template <bool kIsSecondOrder>
absl::Status GradientShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const PartialShape images, WithRank(c.input(kImages), 4, "input"));
  RUNNEL_ASSIGN_OR_RETURN(const Window window, WindowOf(c.attrs(), images));
  const PartialShape pooled = window.OutputShape(window.channels);
  const PartialShape& gradient = kIsSecondOrder ? images : pooled;
  if (!c.input(kGradient).IsCompatibleWith(gradient) ||
      !c.input(kIndices).IsCompatibleWith(pooled)) {
    return InvalidArgument("grad and argmax must be ", gradient, " and ", pooled,
                           " for an input of ", images, ", got ", c.input(kGradient), " and ",
                           c.input(kIndices));
  }
  c.set_output(0, kIsSecondOrder ? MergeShapes(pooled, c.input(kIndices)) : images);
  return absl::OkStatus();
}

template <typename Index>
void LabelsToIndices(const int32_t* labels, int64_t count, int64_t channels, int64_t base,
                     void* indices) {
  for (int64_t at = 0; at < count; at += channels) {
    for (const int64_t i : Watched(channels, 1)) {
      static_cast<Index*>(indices)[at + i] =
          static_cast<Index>(base + labels[at + i] * channels + i);
    }
  }
}

absl::StatusOr<Kernel> Pool(KernelSetup& s) {
  const TensorShape& images = s.input(kImages);
  RUNNEL_ASSIGN_OR_RETURN(const Window window, WindowOf(s.attrs(), images));
  RUNNEL_RETURN_IF_ERROR(CheckFewPixels(images.dim(1), images.dim(2)));
  s.set_flops(2.0 * s.output(0).num_elements() * CountTaps(window.axes));
  const DataType index_type = s.output_type(1);
  return [maxima = WindowMaxima::Sliding(s.input_type(kImages), images, window,
                                         MaximaAxis::Labels::kPooled),
          index_type,
          to_indices = index_type == DT_INT32 ? LabelsToIndices<int32_t> : LabelsToIndices<int64_t>,
          image_step =
              s.attr("include_batch_in_index").Bool() ? images.Count(1) : 0](KernelContext& c) {
    const int64_t size = maxima.row_size(), channels = maxima.images.dim(3);
    c.ParallelFor(
        maxima.count_rows(), maxima.row_nanoseconds() + size, [&](int64_t begin, int64_t end) {
          auto* const labels = static_cast<int32_t*>(ThreadScratch(size * sizeof(int32_t)));
          for (int64_t row = begin; row < end; ++row) {
            maxima.Row(row, maxima.columns.spans, channels, c.input(kImages), nullptr,
                       c.output<char>(0) + row * size * ElementBytes(maxima.type), labels);
            to_indices(labels, size, channels, row / std::ssize(maxima.rows.spans) * image_step,
                       c.output<char>(1) + row * size * ElementBytes(index_type));
          }
        });
  };
}

// The elements of one image, and of its pooled form.
struct ImagePair {
  int64_t index;
  int64_t size;
  int64_t pooled_size;
  int64_t base;  // The index of its first element.
};

// Moves one image's gradient through its indices. Gives the position of one that is outside the
// image, if there is any.
template <typename T>
std::optional<int64_t> Route(const KernelContext& c, IntegerView indices, const ImagePair image,
                             bool gathers) {
  const T* const from = c.input<T>(kGradient);
  T* const to = c.output<T>();
  const int64_t start = image.index * image.size, first = image.index * image.pooled_size;
  if (!gathers) WatchedFill(to + start, image.size);
  for (const int64_t i : Watched(first, first + image.pooled_size, kStepNanoseconds)) {
    const uint64_t at = static_cast<uint64_t>(indices[i]) - image.base;
    if (at >= static_cast<uint64_t>(image.size)) return i;
    if (gathers) {
      to[i] = from[start + at];
    } else {
      to[start + at] += from[i];
    }
  }
  return std::nullopt;
}

Kernel Gradient(KernelSetup& s, bool is_second_order) {
  const auto route = ForType(RealTypes(), s.input_type(kGradient),
                             []<typename T>() { return &Route<simd::Wrapping<T>>; });
  return [=, batch = s.input(kImages).dim(0), size = s.input(kImages).Count(1),
          pooled_size = s.input(kIndices).Count(1), type = s.input_type(kIndices),
          counts_batch = s.attr("include_batch_in_index").Bool()](KernelContext& c) {
    const IntegerView indices(c.input(kIndices), type);
    return FallibleParallelFor(
        c, batch, 0.1 * size + pooled_size, [&](int64_t begin, int64_t end) -> absl::Status {
          for (int64_t i = begin; i < end; ++i) {
            const int64_t base = counts_batch ? i * size : 0;
            if (const std::optional<int64_t> bad =
                    route(c, indices, {i, size, pooled_size, base}, is_second_order)) {
              return InvalidArgument("argmax must be in [", base, ", ", base + size, ") for image ",
                                     i, ", got ", indices[*bad]);
            }
          }
          return absl::OkStatus();
        });
  };
}

OpBuilder DefineWithIndices(OpRegistry& registry, absl::string_view name) {
  OpBuilder op = registry.Define(name);
  op.Input("input: T")
      .Output("output: T")
      .Attr("ksize: list(int) >= 4")
      .Attr("strides: list(int) >= 4");
  op.Attr("padding: {'SAME', 'VALID'}").Attr("include_batch_in_index: bool = false");
  op.Attr("T: realnumbertype").ComputesInFloat();
  return op;
}

template <bool kIsSecondOrder>
OpBuilder DefineGradient(OpRegistry& registry, absl::string_view name) {
  OpBuilder op = DefineWithIndices(registry, name);
  op.Input("grad: T").Input("argmax: Targmax").Attr("Targmax: {int32, int64}");
  op.Shape(GradientShape<kIsSecondOrder>).Kernel([](KernelSetup& s) {
    return Gradient(s, kIsSecondOrder);
  });
  return op;
}

}  // namespace

void RegisterArgmaxPoolingOps(OpRegistry& registry) {
  DefineWithIndices(registry, "MaxPoolWithArgmax")
      .Doc("Gives the first largest element of each window of an image, and its flat index.")
      .Output("argmax: Targmax")
      .Attr("Targmax: {int32, int64} = DT_INT64")
      .Shape(PoolShape)
      .Kernel(Pool);
  DefineGradient<false>(registry, "MaxPoolGradWithArgmax")
      .Doc(
          "Gives the gradient of MaxPoolWithArgmax, by adding each element of `grad` at its "
          "index.");
  DefineGradient<true>(registry, "MaxPoolGradGradWithArgmax")
      .Doc("Gives the gradient of MaxPoolGradWithArgmax: the element of `grad` at each index.");
}

}  // namespace runnel::internal
