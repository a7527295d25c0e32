// PNG stores each byte as its difference from a prediction, made from the same channel of the
// pixels to the left, above, and above to the left. Each row names its predictor, or filter.
#pragma once

#include <cstddef>
#include <cstdint>

namespace runnel::internal {

// Restores a row of `count` bytes, in pixels of 1 to 4, 6 or 8 bytes. `row` overlaps neither
// `stored` nor the row `above`. False if there is no such filter.
bool UndoPngFilter(int filter, size_t pixel_bytes, const uint8_t* stored, const uint8_t* above,
                   size_t count, uint8_t* row);

}  // namespace runnel::internal
