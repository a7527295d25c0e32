#include "runnel/ops/image/plain_png.h"

#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "absl/strings/match.h"
#include "runnel/base/errors.h"
#include "runnel/base/memory_budget.h"
#include "runnel/ops/image/png_filters.h"

namespace runnel::internal {
namespace {

// Two bands stay in the L2 cache, and one takes far longer than handing it to another thread.
constexpr size_t kBandBytes = 64 << 10;
constexpr double kByteNanoseconds = 1;
// A chunk is checked and inflated so much at a time, since any number of bytes may give no pixel.
constexpr size_t kPieceBytes = 256 << 10;

// A chunk is a length, a name, its data, and a checksum of the last two.
constexpr size_t kFieldBytes = 4;
constexpr absl::string_view kEndChunk("\0\0\0\0IEND\xae\x42\x60\x82", 3 * kFieldBytes);

uint32_t BigEndian(absl::string_view bytes) {
  uint32_t value = 0;
  for (const uint8_t byte : bytes.substr(0, kFieldBytes)) value = value << 8 | byte;
  return value;
}

// The zlib stream that runs through the IDAT chunks.
class PixelStream {
 public:
  PixelStream(absl::string_view chunks, InterruptCheck check) : rest_(chunks), check_(check) {
    isal_inflate_init(&state_);
    state_.crc_flag = ISAL_ZLIB;
  }

  bool Read(uint8_t* to, size_t count) { return Inflate(to, count) && state_.avail_out == 0; }

  // Whether the stream and the chunks end here.
  bool Ends() {
    uint8_t spare;
    return Inflate(&spare, 1) && state_.avail_out == 1 && unread_ == 0 &&
           absl::StartsWith(rest_, kEndChunk);
  }

 private:
  // Stops when `to` is full, or at the end of the stream.
  bool Inflate(uint8_t* to, size_t count) {
    state_.next_out = to;
    state_.avail_out = static_cast<uint32_t>(count);
    while (isal_inflate(&state_) == ISAL_DECOMP_OK) {
      if (state_.avail_out == 0 || state_.block_state == ISAL_BLOCK_FINISH) return true;
      if (state_.avail_in > 0 || !check_().ok() || !TakePiece()) break;
    }
    return false;
  }

  bool TakePiece() {
    if (unread_ == 0) {
      if (rest_.size() < 3 * kFieldBytes || rest_.substr(kFieldBytes, kFieldBytes) != "IDAT") {
        return false;
      }
      unread_ = BigEndian(rest_);
      if (unread_ > rest_.size() - 3 * kFieldBytes) return false;
      rest_.remove_prefix(kFieldBytes);
      checksum_ = 0;
      Take(kFieldBytes);
    }
    const size_t count = std::min(unread_, kPieceBytes);
    state_.next_in = Take(count);
    state_.avail_in = static_cast<uint32_t>(count);
    unread_ -= count;
    if (unread_ > 0) return true;
    const uint32_t stated = BigEndian(rest_);
    rest_.remove_prefix(kFieldBytes);
    return stated == checksum_;
  }

  // ISA-L does not write to its input.
  uint8_t* Take(size_t count) {
    auto* bytes = reinterpret_cast<uint8_t*>(const_cast<char*>(rest_.data()));
    checksum_ = crc32_gzip_refl(checksum_, bytes, count);
    rest_.remove_prefix(count);
    return bytes;
  }

  absl::string_view rest_;
  InterruptCheck check_;
  size_t unread_ = 0;  // Of the present chunk's data.
  uint32_t checksum_ = 0;
  inflate_state state_;
};

}  // namespace

absl::StatusOr<bool> ReadPlainPng(absl::string_view chunks, const PngRows& rows,
                                  InterruptCheck check, RunEnvironment& threads) {
  const size_t height = rows.height;
  // A stored row begins with the number of its filter.
  const size_t row_bytes = rows.width * rows.pixel_bytes, pitch = row_bytes + 1;
  const size_t band_rows = std::clamp<size_t>(kBandBytes / pitch, 1, height);
  const size_t bands = (height - 1) / band_rows + 1, band_bytes = band_rows * pitch;
  const size_t buffer_bytes = 2 * band_bytes + row_bytes;
  if (pitch > kPieceBytes || !HasRoomFor(buffer_bytes + sizeof(PixelStream))) return false;
  const auto stream = std::make_unique<PixelStream>(chunks, check);
  const auto buffer = std::make_unique_for_overwrite<uint8_t[]>(buffer_bytes);
  uint8_t* const zeros = buffer.get() + 2 * band_bytes;
  std::memset(zeros, 0, row_bytes);

  const auto rows_of = [&](size_t band) { return std::min(band_rows, height - band * band_rows); };
  const auto inflate = [&](size_t band) {
    if (band == bands) return stream->Ends();
    return stream->Read(buffer.get() + band % 2 * band_bytes, rows_of(band) * pitch);
  };
  const auto unfilter = [&](size_t band) {
    const uint8_t* stored = buffer.get() + band % 2 * band_bytes;
    for (size_t i = 0, y = band * band_rows; i < rows_of(band); ++i, ++y, stored += pitch) {
      uint8_t* const row = rows.data + y * row_bytes;
      const uint8_t* const above = y == 0 ? zeros : row - row_bytes;
      if (!UndoPngFilter(stored[0], rows.pixel_bytes, stored + 1, above, row_bytes, row))
        return false;
    }
    return true;
  };
  bool is_sound[2] = {inflate(0), true};
  for (size_t band = 0; band < bands && is_sound[0] && is_sound[1]; ++band) {
    RUNNEL_RETURN_IF_ERROR(check());
    const double nanoseconds = band + 1 == bands ? 0 : kByteNanoseconds * band_bytes;
    threads.ParallelFor(2, nanoseconds, [&](int64_t job, int64_t end) {
      for (; job < end; ++job) is_sound[job] = job == 0 ? inflate(band + 1) : unfilter(band);
    });
  }
  RUNNEL_RETURN_IF_ERROR(check());
  return is_sound[0] && is_sound[1];
}

}  // namespace runnel::internal
