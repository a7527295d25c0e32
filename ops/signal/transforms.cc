// The Fourier transforms, over the last one, two or three dimensions.

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "runnel/base/watched_algorithms.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/kernel/kernel.h"
#include "runnel/ops/signal/fft.h"
#include "runnel/ops/signal/register.h"
#include "runnel/simd/cpu/index_range.h"

namespace runnel::internal {
namespace {

struct Form {
  int rank;
  bool is_real;
  bool is_inverse;
};

int64_t NumBins(int64_t length) { return length == 0 ? 0 : length / 2 + 1; }

absl::Status TransformShape(ShapeContext& c, Form form) {
  if (PartType(c.input_type(0)) != PartType(c.output_type(0))) {
    return InvalidArgument("Treal must be the type of the parts of Tcomplex, got ",
                           c.attr("Treal").Type(), " and ", c.attr("Tcomplex").Type());
  }
  PartialShape shape = c.input(0);
  RUNNEL_RETURN_IF_ERROR(CheckRankAtLeast(shape, form.rank, "input"));
  if (form.is_real && !c.input(1).IsCompatibleWith({form.rank})) {
    return InvalidArgument("fft_length must have shape [", form.rank, "], got ", c.input(1));
  }
  if (form.is_real && !shape.unknown_rank()) {
    const Dims lengths = c.input_partial_ints(1).value_or(Dims(form.rank, kUnknownValue));
    for (int i = 0; i < form.rank; ++i) {
      const int axis = shape.rank() - form.rank + i;
      const int64_t length = lengths[i];
      if (length == kUnknownValue) {
        shape.set_dim(axis, kUnknownDim);
        continue;
      }
      if (length < 0) return InvalidArgument("fft_length must not be negative, got ", length);
      const int64_t bins = i == form.rank - 1 ? NumBins(length) : length;
      const int64_t needed = form.is_inverse ? bins : length;
      if (shape.dim(axis) > 0 && shape.dim(axis) < needed) {
        return InvalidArgument("an fft_length of ", length, " needs at least ", needed,
                               " elements in dimension ", axis, " of input, got ", c.input(0));
      }
      shape.set_dim(axis, form.is_inverse ? length : bins);
    }
  }
  c.set_output(0, std::move(shape));
  return absl::OkStatus();
}

// A tensor as [batch, depth, height, width], with the steps along those axes in real numbers.
struct Volumes {
  Volumes(const Dims& sizes, int reals_each) : element(reals_each) {
    const int rank = std::ssize(sizes);
    row = element * sizes[rank - 1];
    plane = row * (rank > 1 ? sizes[rank - 2] : 1);
    volume = plane * (rank > 2 ? sizes[rank - 3] : 1);
  }

  int64_t element, row, plane, volume;
};

// Where the lines of a pass lie. They are counted in sets, and the sets in volumes.
struct LineSteps {
  int64_t volume, set, line, point;
};

LineSteps Rows(const Volumes& v) { return {v.volume, v.plane, v.row, 2}; }
LineSteps Columns(const Volumes& v) { return {v.volume, v.plane, 2, v.row}; }
LineSteps Pillars(const Volumes& v) { return {v.volume, 0, 2, v.plane}; }

struct LineLayout {
  // Joins sets whose lines are evenly spaced throughout, so that more of them share a vector.
  LineLayout Joined() const {
    const auto is_even = [&](int64_t LineSteps::* step, int64_t count) {
      return from.*step == count * from.line && to.*step == count * to.line;
    };
    if (sets > 1 && !is_even(&LineSteps::set, lines)) return *this;
    if (!is_even(&LineSteps::volume, sets * lines)) return {volumes, 1, sets * lines, from, to};
    return {1, 1, volumes * sets * lines, from, to};
  }

  int64_t volumes, sets, lines;
  LineSteps from, to;
};

// The transforms along one axis.
template <typename T>
class Pass {
 public:
  Pass(Form form, int64_t length, const LineLayout& layout)
      : layout_(layout.Joined()),
        fft_((form.is_real ? RealFft<T>
                           : ComplexFft<T>)({length, layout_.lines, form.is_inverse,
                                             layout.from.point == 2 && layout.to.point == 2
                                                 ? 0
                                                 : layout.to.point})),
        calls_per_set_(simd::CeilDiv(layout_.lines, fft_->cost().lines)),
        schedule_(fft_->cost(), layout_.volumes * layout_.sets * calls_per_set_) {}

  const FftSchedule<T>& schedule() const { return schedule_; }

  void Run(const KernelContext& c, const T* input, T* output) const {
    schedule_.Run(c, c.scratch<T>(), [&](int64_t call, FftWork<T> work) {
      const int64_t set = call / calls_per_set_, first = call % calls_per_set_ * fft_->cost().lines;
      const auto lines = [&]<typename Part>(Part* data, const LineSteps& steps) {
        data += set / layout_.sets * steps.volume + set % layout_.sets * steps.set;
        return simd::Lines<Part>{data, steps.line, steps.point}.From(first);
      };
      fft_->Run(lines(input, layout_.from), lines(output, layout_.to),
                std::min(fft_->cost().lines, layout_.lines - first), work);
    });
  }

 private:
  LineLayout layout_;
  std::unique_ptr<const Fft<T>> fft_;
  int64_t calls_per_set_;
  FftSchedule<T> schedule_;
};

// The first pass reads the input, whose axes may be longer than the transform's, and the last
// writes the output. In between, the bins lie in the output, or in scratch memory if that is real.
template <typename T>
class TransformKernel {
 public:
  TransformKernel(KernelSetup& s, Form form, Dims lengths)
      : gives_reals_(form.is_real && form.is_inverse) {
    const int64_t batch = s.output(0).Count(0, -form.rank), width = lengths.back();
    const int64_t height = form.rank > 1 ? lengths[form.rank - 2] : 1;
    const int64_t depth = form.rank > 2 ? lengths[0] : 1;
    if (form.is_real) lengths.back() = NumBins(width);
    const Volumes bins(lengths, 2);
    const Volumes output(s.output(0).Subshape(-form.rank).dim_sizes(), gives_reals_ ? 1 : 2);
    Volumes from(s.input(0).Subshape(-form.rank).dim_sizes(),
                 form.is_real && !gives_reals_ ? 1 : 2);

    const auto add = [&](auto steps, int64_t length, int64_t sets, int64_t lines,
                         const Volumes& to) {
      passes_.emplace_back(Form{1, form.is_real && steps == Rows, form.is_inverse}, length,
                           LineLayout{batch, sets, lines, steps(from), steps(to)});
      from = to;
    };
    if (!gives_reals_) add(Rows, width, depth, height, bins);
    if (form.rank > 1) add(Columns, height, depth, lengths.back(), bins);
    if (form.rank > 2) add(Pillars, depth, 1, height * lengths.back(), bins);
    if (gives_reals_) add(Rows, width, depth, height, output);

    double flops = 0;
    for (const Pass<T>& pass : passes_) {
      flops += pass.schedule().flops();
      work_size_ = std::max(work_size_, WholeLines(pass.schedule().scratch_size()));
    }
    s.set_flops(flops);
    const int64_t bins_size = gives_reals_ && form.rank > 1 ? batch * bins.volume : 0;
    s.ReserveScratch((work_size_ + bins_size) * sizeof(T));
  }

  void operator()(KernelContext& c) const {
    const T* from = c.input<T>(0);
    for (const Pass<T>& pass : passes_) {
      const bool to_scratch = gives_reals_ && &pass != &passes_.back();
      T* const to = to_scratch ? c.scratch<T>() + work_size_ : c.output<T>();
      pass.Run(c, std::exchange(from, to), to);
    }
  }

 private:
  bool gives_reals_;
  std::vector<Pass<T>> passes_;
  int64_t work_size_ = 0;
};

absl::StatusOr<Kernel> MakeTransform(KernelSetup& s, Form form) {
  if (s.input(0).num_elements() == 0) {
    const size_t bytes = s.output(0).num_elements() * ElementBytes(s.output_type(0));
    return [bytes](KernelContext& c) { WatchedFill(c.output<char>(), bytes); };
  }
  const Dims lengths = form.is_real ? s.ints(1) : s.input(0).Subshape(-form.rank).dim_sizes();
  if (std::ranges::max(lengths) > kMaxFftLength) {
    return InvalidArgument("a transform may have at most ", kMaxFftLength,
                           " points along an axis, got ", lengths);
  }
  if (PartType(s.input_type(0)) == DT_DOUBLE) return TransformKernel<double>(s, form, lengths);
  return TransformKernel<float>(s, form, lengths);
}

void DefineTransform(OpRegistry& registry, absl::string_view name, Form form,
                     absl::string_view doc) {
  OpBuilder op = registry.Define(name);
  op.Doc(doc)
      .Input(form.is_real && !form.is_inverse ? "input: Treal" : "input: Tcomplex")
      .Output(form.is_real && form.is_inverse ? "output: Treal" : "output: Tcomplex")
      .ShapeClosure([form](ShapeContext& c) { return TransformShape(c, form); })
      .Kernel([form](KernelSetup& s) { return MakeTransform(s, form); });
  if (form.is_real) op.Parameter("fft_length: int32").Attr("Treal: {float, double} = DT_FLOAT");
  op.Attr("Tcomplex: {complextype} = DT_COMPLEX64");
}

}  // namespace

void RegisterTransformOps(OpRegistry& registry) {
  DefineTransform(registry, "FFT", {.rank = 1},
                  "The discrete Fourier transform over the last dimension.");
  DefineTransform(registry, "IFFT", {.rank = 1, .is_inverse = true}, "The inverse of FFT.");
  DefineTransform(registry, "RFFT", {.rank = 1, .is_real = true},
                  "The first fft_length / 2 + 1 bins of the FFT of real numbers.");
  DefineTransform(registry, "IRFFT", {.rank = 1, .is_real = true, .is_inverse = true},
                  "The inverse of RFFT.");
  DefineTransform(registry, "FFT2D", {.rank = 2},
                  "The discrete Fourier transform over the last two dimensions.");
  DefineTransform(registry, "IFFT2D", {.rank = 2, .is_inverse = true}, "The inverse of FFT2D.");
  DefineTransform(registry, "RFFT2D", {.rank = 2, .is_real = true},
                  "The first fft_length[1] / 2 + 1 columns of the FFT2D of real numbers.");
  DefineTransform(registry, "IRFFT2D", {.rank = 2, .is_real = true, .is_inverse = true},
                  "The inverse of RFFT2D.");
  DefineTransform(registry, "FFT3D", {.rank = 3},
                  "The discrete Fourier transform over the last three dimensions.");
  DefineTransform(registry, "IFFT3D", {.rank = 3, .is_inverse = true}, "The inverse of FFT3D.");
  DefineTransform(registry, "RFFT3D", {.rank = 3, .is_real = true},
                  "The first fft_length[2] / 2 + 1 columns of the FFT3D of real numbers.");
  DefineTransform(registry, "IRFFT3D", {.rank = 3, .is_real = true, .is_inverse = true},
                  "The inverse of RFFT3D.");
}

}  // namespace runnel::internal
