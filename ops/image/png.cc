// PNG, through libpng.

#include <png.h>

#include <bit>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>
#include <string>
#include <utility>

#include "runnel/base/errors.h"
#include "runnel/base/interrupt_watch.h"
#include "runnel/base/interruption.h"
#include "runnel/base/memory_budget.h"
#include "runnel/ops/image/codecs.h"
#include "runnel/ops/image/error_trap.h"
#include "runnel/ops/image/plain_png.h"
#include "runnel/tensor/runtime_types.h"

namespace runnel::internal {
namespace {

// libpng's handlers of errors and of memory.
struct Trap : ErrorTrap {
  using ErrorTrap::ErrorTrap;

  static void OnError(png_structp png, const char* text) {
    Trap& trap = *static_cast<Trap*>(png_get_error_ptr(png));
    std::snprintf(trap.message, sizeof(trap.message), "%s", text);
    trap.Leave();
  }
  static void OnWarning(png_structp, const char*) {}

  // libpng keeps up to four rows, and one row may be all of the image. It frees little before the
  // end, so its blocks are only added up.
  static png_voidp Allocate(png_structp png, png_alloc_size_t bytes) {
    Trap& trap = *static_cast<Trap*>(png_get_mem_ptr(png));
    trap.allocated += bytes;
    void* const block = HasRoomFor(trap.allocated) ? std::malloc(bytes) : nullptr;
    if (!block) trap.obstacle.Update(OutOfMemory("libpng", trap.allocated));
    return block;
  }
  static void Free(png_structp, png_voidp block) { std::free(block); }

  // With png_create_read_struct_2 or png_create_write_struct_2. Leaves if that fails.
  void Create(decltype(png_create_read_struct_2) create, png_structp& png, png_infop& info) {
    png = create(PNG_LIBPNG_VER_STRING, this, OnError, OnWarning, this, Allocate, Free);
    info = png_create_info_struct(png);
    if (!info) {
      obstacle.Update(absl::InternalError("libpng is not version " PNG_LIBPNG_VER_STRING));
      Leave();
    }
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);  // CheckImageSize has the limit.
  }

  size_t allocated = 0;
};

// PNG stores the high byte first.
void UseNativeByteOrder(png_structp png) {
  if (std::endian::native == std::endian::little) png_set_swap(png);
}

void ToNativeByteOrder(uint8_t* bytes, int64_t samples) {
  if (std::endian::native == std::endian::big) return;
  for (const int64_t i : Watched(samples, 1)) std::swap(bytes[2 * i], bytes[2 * i + 1]);
}

// Doubling each byte multiplies it by 257, which takes 255 to 65535.
void DoubleBytes(uint8_t* bytes, int64_t samples) {
  for (const int64_t done : Watched(samples, 1)) {
    const int64_t i = samples - 1 - done;
    const auto doubled = static_cast<uint16_t>(bytes[i] * 257);
    std::memcpy(bytes + 2 * i, &doubled, sizeof(doubled));
  }
}

class PngReader {
 public:
  PngReader(absl::string_view file, InterruptCheck check)
      : file_(file), rest_(file), check_(check), trap_(check) {}
  PngReader(const PngReader&) = delete;
  ~PngReader() { png_destroy_read_struct(&png_, &info_, nullptr); }

  absl::StatusOr<Tensor> Read(int channels, DataType type, RunEnvironment& threads) {
    RUNNEL_RETURN_IF_ERROR(Try([&] { ReadHeader(); }));
    const int64_t height = png_get_image_height(png_, info_);
    const int64_t width = png_get_image_width(png_, info_);
    RUNNEL_RETURN_IF_ERROR(CheckImageSize("PNG", height, width));
    if (channels == 0) channels = OwnChannels();
    RUNNEL_ASSIGN_OR_RETURN(Tensor image, Tensor::Allocate(type, {height, width, channels}));
    if (IsPlain(channels, type)) {
      RUNNEL_ASSIGN_OR_RETURN(const bool is_read, ReadPlain(image, threads));
      if (is_read) return image;
    }

    int passes = 1;
    RUNNEL_RETURN_IF_ERROR(Try([&] {
      ChooseChannels(channels);
      if (type == DT_UINT8) png_set_strip_16(png_);
      if (type == DT_UINT16) UseNativeByteOrder(png_);
      passes = png_set_interlace_handling(png_);
      png_read_update_info(png_, info_);
    }));
    const DataType read_type = png_get_bit_depth(png_, info_) == 16 ? DT_UINT16 : DT_UINT8;
    const size_t row_bytes = width * channels * ElementBytes(read_type);
    if (png_get_rowbytes(png_, info_) != row_bytes) {
      return InvalidArgument("the PNG cannot be converted to ", channels, " channels of ", type);
    }

    auto* bytes = static_cast<png_byte*>(image.data());
    RUNNEL_RETURN_IF_ERROR(Try([&] {
      for (int pass = 0; pass < passes; ++pass) {
        for (int64_t y = 0; y < height; ++y) {
          png_read_row(png_, bytes + y * row_bytes, nullptr);
          trap_.LeaveIfInterrupted();
        }
      }
      png_read_end(png_, nullptr);
    }));
    if (read_type != type) DoubleBytes(bytes, image.NumElements());
    return image;
  }

 private:
  template <typename Body>
  absl::Status Try(const Body& body) {
    if (trap_.RunsToEnd(body) || !trap_.obstacle.ok()) return trap_.obstacle;
    if (is_truncated_) return TruncatedImage("PNG", file_);
    return InvalidArgument("the PNG is damaged: ", trap_.message);
  }

  // libpng asks for 8 KB at a time, which inflate to 8 MB at most.
  static void Supply(png_structp png, png_bytep to, size_t count) {
    PngReader& reader = *static_cast<PngReader*>(png_get_io_ptr(png));
    reader.trap_.LeaveIfInterrupted();
    reader.is_truncated_ = count > reader.rest_.size();
    if (reader.is_truncated_) png_error(png, "");
    std::memcpy(to, reader.rest_.data(), count);
    reader.rest_.remove_prefix(count);
  }

  void ReadHeader() {
    trap_.Create(png_create_read_struct_2, png_, info_);
    png_set_read_fn(png_, this, Supply);
    // These do not affect pixels, and libpng would inflate them or allocate what they claim.
    static constexpr png_byte kSkipped[] = "tEXt\0zTXt\0iTXt\0sPLT\0pCAL\0sCAL\0eXIf";
    png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_NEVER, kSkipped, sizeof(kSkipped) / 5);
    png_read_info(png_, info_);
  }

  bool HasTransparentColors() const { return png_get_valid(png_, info_, PNG_INFO_tRNS); }

  // Whether the file stores rows with these very channels, in whole bytes that `type` has room for.
  bool IsPlain(int channels, DataType type) const {
    const int bits = png_get_bit_depth(png_, info_);
    return (bits == 8 || bits == 8 * ElementBytes(type)) &&
           png_get_channels(png_, info_) == channels &&
           png_get_color_type(png_, info_) != PNG_COLOR_TYPE_PALETTE &&
           png_get_interlace_type(png_, info_) == PNG_INTERLACE_NONE;
  }

  absl::StatusOr<bool> ReadPlain(Tensor& image, RunEnvironment& threads) const {
    // libpng has read the length and the name of the first IDAT chunk.
    const absl::string_view chunks = file_.substr(file_.size() - rest_.size() - 8);
    const size_t sample_bytes = png_get_bit_depth(png_, info_) / 8;
    const PngRows rows{static_cast<uint8_t*>(image.data()), png_get_image_height(png_, info_),
                       png_get_image_width(png_, info_),
                       png_get_channels(png_, info_) * sample_bytes};
    RUNNEL_ASSIGN_OR_RETURN(const bool is_read, ReadPlainPng(chunks, rows, check_, threads));
    if (!is_read || image.dtype() == DT_UINT8) return is_read;
    (sample_bytes == 1 ? DoubleBytes : ToNativeByteOrder)(rows.data, image.NumElements());
    return true;
  }

  int OwnChannels() const {
    if (png_get_color_type(png_, info_) != PNG_COLOR_TYPE_PALETTE) {
      return png_get_channels(png_, info_);
    }
    return HasTransparentColors() ? 4 : 3;
  }

  void ChooseChannels(int channels) {
    const int color_type = png_get_color_type(png_, info_);
    const bool has_color = color_type & PNG_COLOR_MASK_COLOR;
    if (color_type == PNG_COLOR_TYPE_PALETTE) png_set_palette_to_rgb(png_);
    if (!has_color) png_set_expand_gray_1_2_4_to_8(png_);
    if (!has_color && channels >= 3) png_set_gray_to_rgb(png_);
    // The weights of red and green in ITU-R BT.601, as in JPEG.
    if (has_color && channels < 3) png_set_rgb_to_gray(png_, PNG_ERROR_ACTION_NONE, 0.299, 0.587);

    if (channels % 2 == 1) {
      png_set_strip_alpha(png_);
    } else if (HasTransparentColors()) {
      png_set_tRNS_to_alpha(png_);
    } else if (!(color_type & PNG_COLOR_MASK_ALPHA)) {
      png_set_add_alpha(png_, 0xffff, PNG_FILLER_AFTER);
    }
  }

  absl::string_view file_;
  absl::string_view rest_;
  bool is_truncated_ = false;
  InterruptCheck check_;
  Trap trap_;
  png_structp png_ = nullptr;
  png_infop info_ = nullptr;
};

void AppendToString(png_structp png, png_bytep bytes, size_t count) {
  Trap& trap = *static_cast<Trap*>(png_get_error_ptr(png));
  try {
    const InterruptScope uninterrupted(nullptr);  // The trap does the looking.
    AnnounceText(count);
    static_cast<std::string*>(png_get_io_ptr(png))->append(reinterpret_cast<char*>(bytes), count);
  } catch (const std::bad_alloc&) {
    // An exception must not pass through C, nor a jump leave a handler.
    trap.obstacle = CaughtException();
  }
  trap.LeaveIfInterrupted();
}

}  // namespace

absl::StatusOr<Tensor> ReadPng(absl::string_view file, int channels, DataType type,
                               InterruptCheck check, RunEnvironment& threads) {
  return PngReader(file, check).Read(channels, type, threads);
}

absl::StatusOr<std::string> WritePng(const Pixels& pixels, int compression, InterruptCheck check) {
  RUNNEL_RETURN_IF_ERROR(CheckImageSize("PNG", pixels.height, pixels.width));
  if (pixels.channels < 1 || pixels.channels > 4) {
    return InvalidArgument("a PNG has from 1 to 4 channels, got ", pixels.channels);
  }
  const int color_type = (pixels.channels >= 3 ? PNG_COLOR_MASK_COLOR : 0) |
                         (pixels.channels % 2 == 0 ? PNG_COLOR_MASK_ALPHA : 0);
  const int sample_bytes = ElementBytes(pixels.type);
  std::string file;
  Trap trap(check);
  png_structp png = nullptr;
  png_infop info = nullptr;
  const bool is_written = trap.RunsToEnd([&] {
    trap.Create(png_create_write_struct_2, png, info);
    png_set_write_fn(png, &file, AppendToString, [](png_structp) {});
    png_set_compression_level(png, compression);
    png_set_IHDR(png, info, pixels.width, pixels.height, 8 * sample_bytes, color_type,
                 PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    png_write_info(png, info);
    UseNativeByteOrder(png);
    const int64_t row_bytes = pixels.width * pixels.channels * sample_bytes;
    for (int64_t y = 0; y < pixels.height; ++y) {
      png_write_row(png, static_cast<const png_byte*>(pixels.data) + y * row_bytes);
      trap.LeaveIfInterrupted();
    }
    png_write_end(png, nullptr);
  });
  png_destroy_write_struct(&png, &info);
  RUNNEL_RETURN_IF_ERROR(trap.obstacle);
  if (!is_written) return InvalidArgument("cannot write the PNG: ", trap.message);
  return file;
}

}  // namespace runnel::internal
