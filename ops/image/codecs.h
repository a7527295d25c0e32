// Image files to pixels and back. No call prints or exits. A file that ends early is called
// truncated, and one whose header claims more than kMaxImagePixels is refused before any memory is
// taken for it. The libraries' own buffers must fit the calling thread's MemoryBudget too.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"
#include "runnel/ops/kernel/kernel_context.h"
#include "runnel/tensor/tensor.h"

namespace runnel::internal {

// 16384 x 16384. The frames of a GIF count together.
inline constexpr int64_t kMaxImagePixels = int64_t{1} << 28;

// The sizes are not negative.
absl::Status CheckImageSize(absl::string_view format, int64_t height, int64_t width,
                            int64_t frames = 1);
absl::Status TruncatedImage(absl::string_view format, absl::string_view file);

// Is asked every few milliseconds. An error ends the work, and is its result.
using InterruptCheck = absl::FunctionRef<absl::Status()>;

// Rows of pixels, with their channels innermost.
struct Pixels {
  const void* data;
  DataType type;  // uint8, or for PNG also uint16.
  int64_t height;
  int64_t width;
  int64_t channels;
};

// Readers give [height, width, channels]. Where `channels` is 0, they give the file's own.
// Those that take `threads` may use two of them, and then call `check` from both.

// `type` is uint8 or uint16, and either is scaled to its full range.
absl::StatusOr<Tensor> ReadPng(absl::string_view file, int channels, DataType type,
                               InterruptCheck check,
                               RunEnvironment& threads = RunEnvironment::Serial());
// `compression` is zlib's level, or -1 for its default.
absl::StatusOr<std::string> WritePng(const Pixels& pixels, int compression, InterruptCheck check);

struct JpegReadOptions {
  struct Window {
    int64_t top, left, height, width;
  };

  int channels = 0;
  int ratio = 1;  // Shrinks the image by 1, 2, 4 or 8.
  bool fancy_upscaling = true;
  bool accurate_dct = false;
  // Reads a cut file as if it ended properly there.
  bool recover_truncated = false;
  // Otherwise a cut file is accepted if this share of the rows is whole, and the rest are black.
  float acceptable_fraction = 1;
  std::optional<Window> window;  // In pixels of the shrunk image.
};

struct JpegWriteOptions {
  int quality = 95;
  bool progressive = false;
  bool optimize_size = false;
  bool chroma_downsampling = true;
  bool density_in_centimetres = false;
  int x_density = 300;
  int y_density = 300;
  std::string xmp_metadata;
};

absl::StatusOr<Tensor> ReadJpeg(absl::string_view file, const JpegReadOptions& options,
                                InterruptCheck check,
                                RunEnvironment& threads = RunEnvironment::Serial());
// The height, width and components that the header states, however large.
absl::StatusOr<Dims> ReadJpegShape(absl::string_view file);
absl::StatusOr<std::string> WriteJpeg(const Pixels& pixels, const JpegWriteOptions& options,
                                      InterruptCheck check);

// [frames, height, width, 3]. Each frame is drawn over the one before.
absl::StatusOr<Tensor> ReadGif(absl::string_view file, bool first_frame_only, InterruptCheck check);

absl::StatusOr<Tensor> ReadBmp(absl::string_view file, int channels);

}  // namespace runnel::internal
