// Seeded random images, with the files that hold them:
//
//   const TestImage image = RandomPng({48, 64, 3}, /*seed=*/1);
//   ExpectEqual(RunOp("DecodePng", {Tensor(image.file)}), image.pixels);
//
// The shape is [height, width, channels]. One that the format cannot hold throws
// std::invalid_argument, which fails the test.
#pragma once

#include <cstdint>
#include <string>

#include "runnel/tensor/tensor.h"

namespace runnel::test {

struct TestImage {
  Tensor pixels;  // Of uint8, each drawn evenly from 0 to 255.
  std::string file;
};

// From 1 to 4 channels. The file decodes to exactly the pixels.
TestImage RandomPng(const TensorShape& shape, uint64_t seed);

// 1 or 3 channels, at quality 100 and without chroma subsampling. Decoded with the dct_method
// "INTEGER_ACCURATE", no sample is further than kJpegTolerance from its pixel's.
TestImage RandomJpeg(const TensorShape& shape, uint64_t seed);

// What rounding loses in the colour conversions and the DCTs, with one level to spare: of 30
// million random samples, none was off by more than 4.
inline constexpr int kJpegTolerance = 5;

}  // namespace runnel::test
