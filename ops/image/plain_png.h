// A quick way to the pixels of the commonest PNG files. libpng spends nearly all its time in zlib
// and in undoing the filters; ISA-L inflates about twice as fast, and the two can run side by side.
#pragma once

#include "runnel/ops/image/codecs.h"

namespace runnel::internal {

// The rows of a file that is not interlaced, in pixels of whole bytes.
struct PngRows {
  uint8_t* data;
  size_t height;
  size_t width;
  size_t pixel_bytes;
};

// `chunks` is the file from its first IDAT chunk on. Gives false, with the rows undefined, unless
// those chunks are sound, hold exactly the rows, and are followed by IEND. libpng must then judge
// the file.
absl::StatusOr<bool> ReadPlainPng(absl::string_view chunks, const PngRows& rows,
                                  InterruptCheck check, RunEnvironment& threads);

}  // namespace runnel::internal
