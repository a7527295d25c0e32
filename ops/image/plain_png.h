// A quick way to the pixels of the commonest PNG files. libpng spends nearly all its time in zlib
// and in undoing the filters; ISA-L inflates about twice as fast, and the two can run side by side.
#pragma once

#include "runnel/ops/image/codecs.h"

namespace runnel::internal {

// For a file of 8-bit samples that is not interlaced, whose own pixels `image` is to hold. `chunks`
// is the file from its first IDAT chunk on. Gives false, with `image` undefined, unless those are
// sound, hold exactly the image, and are followed by IEND. libpng must then judge the file.
absl::StatusOr<bool> ReadPlainPng(absl::string_view chunks, Tensor& image, InterruptCheck check,
                                  RunEnvironment& threads);

}  // namespace runnel::internal
