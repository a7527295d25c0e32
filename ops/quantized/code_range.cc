#include "runnel/ops/quantized/code_range.h"

#include <algorithm>
#include <cmath>

#include "runnel/graph/inference/shape_rules.h"

namespace runnel::internal {
namespace {

// The width of all the codes, if each is given a whole step.
double Width(const CodeRange& range) {
  return (range.max - range.min) * ((range.codes.steps() + 1) / range.codes.steps());
}

// The multiple of `step` that is nearest to `min`. The step of a tiny range may underflow, or be
// flushed to 0.
float FirstLevel(float min, float step) { return step == 0 ? min : std::round(min / step) * step; }

// A node as the shape function of its plain counterpart sees it: without the ranges, which are its
// last inputs and outputs.
class WithoutRanges final : public ShapeContext {
 public:
  WithoutRanges(ShapeContext& whole, int inputs) : whole_(whole), inputs_(inputs) {}

  const AttrMap& attrs() const override { return whole_.attrs(); }
  int num_inputs() const override { return inputs_; }
  int num_outputs() const override { return 1; }
  DataType input_type(int i) const override { return whole_.input_type(i); }
  DataType output_type(int i) const override { return whole_.output_type(i); }
  const PartialShape& input(int i) const override { return whole_.input(i); }
  void set_output(int /*i*/, PartialShape shape) override { output = std::move(shape); }
  const Tensor* input_value(int i) override { return whole_.input_value(i); }
  std::optional<Dims> input_partial_ints(int i) override { return whole_.input_partial_ints(i); }

  PartialShape output;

 private:
  ShapeContext& whole_;
  int inputs_;
};

}  // namespace

CodeLimits::CodeLimits(DataType type) {
  const int64_t count = int64_t{1} << 8 * DataTypeSize(type);
  lowest = type == DT_QUINT8 || type == DT_QUINT16 ? 0 : -count / 2;
  highest = lowest + count - 1;
}

int64_t WholePart(double x) {
  return std::isnan(x) ? 0 : static_cast<int64_t>(std::clamp(x, -0x1p62, 0x1p62));
}

CodeRange CodeRange::OfProducts(const CodeRange& a, const CodeRange& b) {
  const auto step = [](const CodeRange& x) {
    return (x.max - x.min) / static_cast<float>(x.codes.steps());
  };
  const float max = step(a) * step(b) * 0x1p31f;
  return {CodeLimits(DT_QINT32), -max, max};
}

absl::Status CodeRange::CheckNotEmpty(absl::string_view name) const {
  if (min < max) return absl::OkStatus();
  return InvalidArgument("the minimum of ", name, " must be less than its maximum, got ", min,
                         " and ", max);
}

int64_t CodeRange::UnclampedCode(float x) const {
  if (min == max) return codes.lowest;
  const double scale = (codes.steps() + 1) / Width(*this);
  return WholePart(std::round(x * scale) - std::round(min * scale)) + codes.lowest;
}

int32_t CodeRange::Code(float x) const {
  return static_cast<int32_t>(std::clamp(UnclampedCode(x), codes.lowest, codes.highest));
}

float CodeRange::Real(int32_t code) const {
  if (min == max) return min;
  const double step = Width(*this) / (codes.steps() + 1);
  const float first = FirstLevel(min, static_cast<float>(step));
  const double steps = double{static_cast<float>(code)} - static_cast<double>(codes.lowest);
  return static_cast<float>(std::fma(steps, step, double{first}));
}

simd::Grid<float> CodeRange::Encoder() const {
  const auto scale = static_cast<float>(min == max ? 0 : codes.steps() / (max - min));
  return {.scale = scale,
          .base = static_cast<float>(codes.lowest) - std::round(min * scale),
          .ceiling = std::nextafter(0x1p31f, 0.f)};
}

simd::Grid<float> CodeRange::Decoder() const {
  const auto step = static_cast<float>((max - min) / codes.steps());
  const float first = min == max ? min : FirstLevel(min, step);
  return {.scale = step, .offset = first - static_cast<float>(codes.lowest) * step};
}

absl::Status CheckBounds(const ShapeContext& c, int begin, int end) {
  for (int i = begin; i < end; ++i) {
    if (DimsAgree(c.input(i).num_elements(), 1)) continue;
    return InvalidArgument("each end of a range must be a scalar, but input ", i, " has shape ",
                           c.input(i));
  }
  return absl::OkStatus();
}

absl::Status SetRangedOutputs(ShapeContext& c, int begin, int end, const PartialShape& codes) {
  c.set_output(0, codes);
  c.set_output(1, TensorShape());
  c.set_output(2, TensorShape());
  return CheckBounds(c, begin, end);
}

absl::Status UnchangedRangedShape(ShapeContext& c) {
  return SetRangedOutputs(c, 1, c.num_inputs(), c.input(0));
}

ShapeFunction RangedShapeLike(const OpRegistry& registry, const char* plain_op) {
  return [&registry, plain_op](ShapeContext& c) -> absl::Status {
    const int ranges = c.num_inputs() / 3;
    WithoutRanges plain(c, c.num_inputs() - 2 * ranges);
    RUNNEL_RETURN_IF_ERROR(registry.Find(plain_op)->shape_function(plain));
    return SetRangedOutputs(c, plain.num_inputs(), c.num_inputs(), plain.output);
  };
}

absl::StatusOr<Kernel> PassOnCodes(KernelSetup& s) {
  s.ViewOutput(0, 0);
  return [](KernelContext& c) { CodeRange::Read(c, 2, DT_QUINT8).Write(c); };
}

void AddBoundInputs(OpBuilder& op, std::initializer_list<const char*> names) {
  for (const char* name : names) op.Input(Text(name, ": float"));
}

void AddRangedOutputs(OpBuilder& op, const char* codes, const char* min, const char* max) {
  op.Output(codes);
  for (const char* name : {min, max}) op.Output(Text(name, ": float"));
}

void ForEachStretch(const KernelContext& c, int64_t count, double nanoseconds_each, LoopBody body) {
  constexpr int64_t kUnit = 4096;
  c.ParallelFor(
      (count + kUnit - 1) / kUnit, kUnit * nanoseconds_each,
      [&](int64_t begin, int64_t end) { body(begin * kUnit, std::min(count, end * kUnit)); });
}

}  // namespace runnel::internal
