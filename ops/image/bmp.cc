// Uncompressed BMP of 8, 24 or 32 bits a pixel.

#include <cstdlib>

#include "runnel/base/interrupt_watch.h"
#include "runnel/ops/image/codecs.h"

namespace runnel::internal {
namespace {

// Where the header's fields lie.
enum Field {
  kPixelOffset = 10,
  kInfoBytes = 14,
  kWidth = 18,
  kHeight = 22,
  kBitsPerPixel = 28,
  kCompression = 30,
  kFieldsEnd = 34,
  kProfileBytes = 130,  // Only in an info header of version 5.
};

constexpr uint32_t kVersion5InfoBytes = 124;

uint32_t ReadField(absl::string_view file, Field field, int bytes = 4) {
  uint32_t value = 0;
  for (int i = 0; i < bytes; ++i) value |= uint32_t{static_cast<uint8_t>(file[field + i])} << 8 * i;
  return value;
}

// What may follow the pixels: a colour profile, and padding to a multiple of four bytes.
int64_t MaxTrailingBytes(absl::string_view file) {
  const bool has_profile =
      ReadField(file, kInfoBytes) >= kVersion5InfoBytes && file.size() >= kProfileBytes + 4;
  return int64_t{3} + (has_profile ? ReadField(file, kProfileBytes) : 0);
}

// The file holds grey, or blue, green, red and perhaps alpha.
template <int kStored, int kChannels>
void ConvertRow(const uint8_t* __restrict from, int64_t width, uint8_t* __restrict to) {
  for (int64_t x = 0; x < width; ++x, from += kStored, to += kChannels) {
#pragma GCC unroll 4
    for (int i = 0; i < kChannels; ++i) {
      to[i] = i == 3 ? (kStored == 4 ? from[3] : 255) : from[kStored == 1 ? 0 : 2 - i];
    }
  }
}

template <int kStored>
decltype(&ConvertRow<1, 1>) RowConverter(int channels) {
  if (kStored == 1 && channels == 1) return ConvertRow<1, 1>;
  return channels == 3 ? ConvertRow<kStored, 3> : ConvertRow<kStored, 4>;
}

}  // namespace

absl::StatusOr<Tensor> ReadBmp(absl::string_view file, int channels) {
  if (file.size() < kFieldsEnd) return TruncatedImage("BMP", file);
  if (const uint32_t bytes = ReadField(file, kInfoBytes); bytes < 40) {
    return InvalidArgument("a BMP's info header must have 40 bytes or more, got ", bytes);
  }
  const uint32_t bits = ReadField(file, kBitsPerPixel, 2);
  if (bits != 8 && bits != 24 && bits != 32) {
    return InvalidArgument("a BMP must have 8, 24 or 32 bits a pixel, got ", bits);
  }
  // Method 3 only states the channels' masks.
  if (const uint32_t method = ReadField(file, kCompression); method != 0 && method != 3) {
    return InvalidArgument("a BMP must not be compressed, but this one uses method ", method);
  }
  const int stored = static_cast<int>(bits / 8);
  if (channels == 0) channels = stored;
  if (channels == 1 && stored != 1) {
    return InvalidArgument("a colour BMP is decoded to 3 or 4 channels, not 1");
  }
  // Rows go from the bottom up, unless the height is negative.
  const int64_t signed_height = static_cast<int32_t>(ReadField(file, kHeight));
  const int64_t height = std::abs(signed_height);
  const int64_t width = ReadField(file, kWidth);
  RUNNEL_RETURN_IF_ERROR(CheckImageSize("BMP", height, width));
  const int64_t row_bytes = (width * stored + 3) / 4 * 4;
  const int64_t offset = ReadField(file, kPixelOffset);
  const int64_t end = offset + height * row_bytes;
  if (end > std::ssize(file)) return TruncatedImage("BMP", file);
  // Nothing else would show that a size or the offset is damaged.
  if (std::ssize(file) - end > MaxTrailingBytes(file)) {
    return InvalidArgument("the BMP is damaged: its ", width, " x ", height, " pixels end after ",
                           end, " bytes, but it has ", file.size());
  }

  RUNNEL_ASSIGN_OR_RETURN(Tensor image, Tensor::Allocate(DT_UINT8, {height, width, channels}));
  const auto convert = (stored == 1   ? RowConverter<1>
                        : stored == 3 ? RowConverter<3>
                                      : RowConverter<4>)(channels);
  const auto* rows = reinterpret_cast<const uint8_t*>(file.data()) + offset;
  for (int64_t y = 0; y < height; ++y) {
    const uint8_t* from = rows + (signed_height < 0 ? y : height - 1 - y) * row_bytes;
    uint8_t* to = static_cast<uint8_t*>(image.data()) + y * width * channels;
    for (const auto [at, size] : Pieces(width)) {
      convert(from + at * stored, size, to + at * channels);
    }
  }
  return image;
}

}  // namespace runnel::internal
