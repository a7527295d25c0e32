// The Fourier transforms, over the last dimension or the last two.

#include <algorithm>
#include <memory>
#include <utility>

#include "runnel/base/watched_algorithms.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/kernel/counted_memory.h"
#include "runnel/ops/kernel/kernel.h"
#include "runnel/ops/signal/fft.h"
#include "runnel/ops/signal/register.h"

namespace runnel::internal {
namespace {

struct Form {
  int rank;
  bool is_real;
  bool is_inverse;
};

int64_t NumBins(int64_t length) { return length == 0 ? 0 : length / 2 + 1; }

absl::Status TransformShape(ShapeContext& c, Form form) {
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

// Where the lines of a batch of matrices lie: rows, or columns. Steps count elements.
struct Lines {
  int64_t Start(int64_t line, int64_t lines_per_matrix) const {
    return line / lines_per_matrix * matrix_step + line % lines_per_matrix * line_step;
  }

  int64_t matrix_step;
  int64_t line_step;
  int64_t element_step;
};

Lines RowsOf(int64_t height, int64_t width) { return {height * width, width, 1}; }
Lines ColumnsOf(int64_t height, int64_t width) { return {height * width, 1, width}; }

// Transforms the first `length` elements of the first `count` lines of each matrix.
struct Pass {
  double flops() const { return 4 * FftNanoseconds(length) * batch * count; }

  // Calls transform(source offset, destination offset, work) for each line.
  template <typename Transform>
  void ForEachLine(KernelContext& c, int64_t work_size, Transform transform) const {
    c.ParallelFor(batch * count, FftNanoseconds(length), [&](int64_t begin, int64_t end) {
      auto work = WatchedZeros<CountedVector<complex64>>(work_size);
      for (int64_t i = begin; i < end; ++i) {
        transform(from.Start(i, count), to.Start(i, count), work.data());
      }
    });
  }

  int64_t batch;
  int64_t count;
  int64_t length;
  Lines from;
  Lines to;
};

class ComplexPass {
 public:
  ComplexPass(const Pass& pass, bool is_inverse)
      : pass_(pass), is_inverse_(is_inverse), fft_(ComplexFft::Make(pass.length)) {}

  // The input may be the output, if their lines lie alike.
  void Run(KernelContext& c, const complex64* input, complex64* output) const {
    const int64_t n = pass_.length;
    if (!is_inverse_ && input != output && pass_.from.element_step == 1 &&
        pass_.to.element_step == 1) {
      return pass_.ForEachLine(c, fft_->work_size(),
                               [&](int64_t from, int64_t to, complex64* work) {
                                 fft_->Forward(input + from, output + to, work);
                               });
    }
    const float scale = is_inverse_ ? 1 / static_cast<float>(n) : 1;
    pass_.ForEachLine(c, 2 * n + fft_->work_size(), [&](int64_t from, int64_t to, complex64* work) {
      for (const int64_t i : Watched(n)) work[i] = input[from + i * pass_.from.element_step];
      complex64* bins = work + n;
      fft_->Forward(work, bins, bins + n);
      // The inverse is the forward transform with all bins but the first in reverse order.
      if (is_inverse_) {
        for (const int64_t i : Watched(1, (n + 1) / 2, kStepNanoseconds))
          std::swap(bins[i], bins[n - i]);
      }
      for (const int64_t i : Watched(n)) output[to + i * pass_.to.element_step] = bins[i] * scale;
    });
  }

 private:
  Pass pass_;
  bool is_inverse_;
  std::unique_ptr<const ComplexFft> fft_;
};

// The rows are transformed and then the columns, except that a real result comes last.
class TransformKernel {
 public:
  TransformKernel(KernelSetup& s, Form form, int64_t length) : form_(form) {
    const TensorShape& input = s.input(0);
    const TensorShape& output = s.output(0);
    const int64_t batch = output.Count(0, -form.rank);
    const int64_t height = output.Count(-form.rank, -1);
    const int64_t input_height = input.Count(-form.rank, -1);
    rows_ = {batch, height, length, RowsOf(input_height, input.dim(-1)),
             RowsOf(height, output.dim(-1))};
    double flops = rows_.flops();
    if (form.rank == 2) {
      const int64_t bins = form.is_real ? NumBins(length) : length;
      Pass columns = {batch, bins, height, ColumnsOf(height, bins), ColumnsOf(height, bins)};
      if (form.is_real && form.is_inverse) {
        columns.from = ColumnsOf(input_height, input.dim(-1));
        rows_.from = RowsOf(height, bins);
        s.ReserveScratch(batch * height * bins * sizeof(complex64));
      }
      flops += columns.flops();
      columns_ = std::make_unique<ComplexPass>(columns, form.is_inverse);
    }
    if (form.is_real) {
      real_rows_ = std::make_unique<RealFft>(length);
    } else {
      complex_rows_ = std::make_unique<ComplexPass>(rows_, form.is_inverse);
    }
    s.set_flops(flops);
  }

  void operator()(KernelContext& c) const {
    if (form_.is_real && form_.is_inverse) {
      if (columns_) columns_->Run(c, c.input<complex64>(0), c.scratch<complex64>());
      const complex64* bins = columns_ ? c.scratch<complex64>() : c.input<complex64>(0);
      rows_.ForEachLine(c, real_rows_->work_size(), [&](int64_t from, int64_t to, complex64* work) {
        real_rows_->Inverse(bins + from, c.output<float>() + to, work);
      });
      return;
    }
    complex64* output = c.output<complex64>();
    if (form_.is_real) {
      rows_.ForEachLine(c, real_rows_->work_size(), [&](int64_t from, int64_t to, complex64* work) {
        real_rows_->Forward(c.input<float>(0) + from, output + to, work);
      });
    } else {
      complex_rows_->Run(c, c.input<complex64>(0), output);
    }
    if (columns_) columns_->Run(c, output, output);
  }

 private:
  Form form_;
  Pass rows_;
  std::unique_ptr<const RealFft> real_rows_;
  std::unique_ptr<const ComplexPass> complex_rows_;
  std::unique_ptr<const ComplexPass> columns_;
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
  return TransformKernel(s, form, lengths.back());
}

void DefineTransform(OpRegistry& registry, absl::string_view name, Form form,
                     absl::string_view doc) {
  OpBuilder op = registry.Define(name);
  op.Doc(doc)
      .Input(form.is_real && !form.is_inverse ? "input: Treal" : "input: Tcomplex")
      .Output(form.is_real && form.is_inverse ? "output: Treal" : "output: Tcomplex")
      .ShapeClosure([form](ShapeContext& c) { return TransformShape(c, form); })
      .Kernel([form](KernelSetup& s) { return MakeTransform(s, form); });
  if (form.is_real) op.Parameter("fft_length: int32").Attr("Treal: {float} = DT_FLOAT");
  op.Attr("Tcomplex: {complex64} = DT_COMPLEX64");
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
}

}  // namespace runnel::internal
