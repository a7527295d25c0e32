#include "runnel/ops/array/copy_bands.h"

#include <vector>

#include "runnel/ops/compute/run_mover.h"
#include "runnel/ops/compute/strided_copy.h"
#include "runnel/ops/kernel/band_form.h"

namespace runnel::internal {

void OfferToJoinChannels(KernelSetup& s, int first, int count) {
  constexpr int kMaxParts = 8;
  const TensorShape& output = s.output(0);
  if (count > kMaxParts) return;
  struct Part {
    StridedCopy line;
    size_t line_bytes;
  };
  const DataType type = s.output_type(0);
  const int64_t width = output.dim(2), bytes = ElementBytes(type);
  std::vector<Part> parts;
  int64_t offset = 0;
  for (int i = first; i < first + count; ++i) {
    const TensorShape& input = s.input(i);
    // One that is all of the output is a view, and a Pack's have another rank.
    if (input.rank() != 4 || input.Subshape(0, 3) != output.Subshape(0, 3) || input == output)
      return;
    const int64_t channels = input.dim(3);
    parts.push_back({{type, {{width, channels, output.dim(3)}, {channels, 1, 1}}, 0, offset},
                     static_cast<size_t>(width * channels * bytes)});
    offset += channels;
  }
  const size_t height = output.dim(1), line_bytes = output.Count(2) * bytes;
  const auto compute = [=](const KernelContext& c, simd::IndexRange lines) {
    for (size_t line = lines.begin; line < lines.end; ++line) {
      for (int i = 0; i < count; ++i) {
        parts[i].line(c.input<char>(first + i) + line * parts[i].line_bytes,
                      c.output<char>() + line * line_bytes);
      }
    }
  };
  s.OfferBands({.compute = compute,
                .window = {height, height},
                .banded_inputs = ((1u << count) - 1) << first});
}

void OfferToPad(KernelSetup& s) {
  const TensorShape &input = s.input(0), &output = s.output(0);
  if (input.dim(0) != output.dim(0) || input.num_elements() == 0 || input == output) return;
  const DataType type = s.output_type(0);
  const Dims paddings = s.ints(1);
  const int64_t channels = output.dim(3), width = output.dim(2);
  const StridedCopy inside(type, {{input.dim(2), input.dim(3), channels}, {input.dim(3), 1, 1}}, 0,
                           paddings[4] * channels + paddings[6]);
  const StridedCopy whole(type, {{width * channels, 0, 1}});
  const StridedCopy left(type, {{paddings[4] * channels, 0, 1}});
  const StridedCopy right(type, {{paddings[5] * channels, 0, 1}}, 0,
                          (width - paddings[5]) * channels);
  const simd::ConvolutionAxis window = {.input = static_cast<size_t>(input.dim(1)),
                                        .output = static_cast<size_t>(output.dim(1)),
                                        .padding = static_cast<size_t>(paddings[2])};
  const size_t from_bytes = input.Count(2) * ElementBytes(type),
               to_bytes = output.Count(2) * ElementBytes(type);
  const auto compute = [=, zero = s.num_inputs() > 2 ? nullptr : ZeroElement(type),
                        pads_channels = input.dim(3) != channels](const KernelContext& c,
                                                                  simd::IndexRange lines) {
    const void* const value = zero ? zero : c.input(2);
    for (size_t line = lines.begin; line < lines.end; ++line) {
      char* const to = c.output<char>() + line * to_bytes;
      const size_t y = window.Position(line % window.output, 0);
      if (y >= window.input || pads_channels) whole(value, to);
      if (y >= window.input) continue;
      left(value, to);
      inside(c.input<char>(0) + (line / window.output * window.input + y) * from_bytes, to);
      right(value, to);
    }
  };
  s.OfferBands({compute, window});
}

}  // namespace runnel::internal
