// GIF, through giflib. The file is read twice: for the frames' sizes, and then for their pixels.

#include <gif_lib.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "runnel/base/watched_algorithms.h"
#include "runnel/ops/image/codecs.h"

namespace runnel::internal {
namespace {

class GifReader {
 public:
  GifReader(absl::string_view file, InterruptCheck check)
      : file_(file), rest_(file), check_(check) {
    gif_ = DGifOpen(this, Supply, &open_error_);
  }
  GifReader(const GifReader&) = delete;
  ~GifReader() { DGifCloseFile(gif_, nullptr); }

  // Moves to the next frame; false at the end of the file. The frame must then be skipped or drawn.
  absl::StatusOr<bool> NextFrame() {
    if (!gif_) return Failure();
    transparent_ = NO_TRANSPARENT_COLOR;
    for (GifRecordType record; DGifGetRecordType(gif_, &record);) {
      if (record == TERMINATE_RECORD_TYPE) return false;
      if (record == IMAGE_DESC_RECORD_TYPE) {
        if (DGifGetImageHeader(gif_)) return true;
        break;
      }
      if (!ReadExtension()) break;
    }
    return Failure();
  }

  const GifImageDesc& frame() const { return gif_->Image; }

  absl::Status SkipFrame() {
    int code_size;
    GifByteType* block;
    bool is_read = DGifGetCode(gif_, &code_size, &block);
    while (is_read && block) is_read = DGifGetCodeNext(gif_, &block);
    return is_read ? absl::OkStatus() : Failure();
  }

  // What lies outside the canvas is dropped.
  absl::Status DrawFrame(int64_t height, int64_t width, uint8_t* canvas) {
    const ColorMapObject* colors = frame().ColorMap ? frame().ColorMap : gif_->SColorMap;
    if (!colors) return InvalidArgument("the GIF is damaged: a frame has no palette");
    struct Pass {
      int first, step;
    };
    const std::vector<Pass> passes = frame().Interlace
                                         ? std::vector<Pass>{{0, 8}, {4, 8}, {2, 4}, {1, 2}}
                                         : std::vector<Pass>{{0, 1}};
    std::vector<GifPixelType> line(frame().Width);
    const int64_t visible = std::min<int64_t>(frame().Width, width - frame().Left);
    for (const Pass pass : passes) {
      for (int row = pass.first; row < frame().Height; row += pass.step) {
        if (!DGifGetLine(gif_, line.data(), frame().Width)) return Failure();
        const int64_t y = frame().Top + row;
        for (int64_t x = 0; x < visible && y < height; ++x) {
          if (line[x] == transparent_) continue;
          if (line[x] >= colors->ColorCount) {
            return InvalidArgument("the GIF is damaged: it uses colour ", int{line[x]},
                                   " of a palette of ", colors->ColorCount);
          }
          std::memcpy(canvas + 3 * (y * width + frame().Left + x), &colors->Colors[line[x]], 3);
        }
      }
    }
    return absl::OkStatus();
  }

 private:
  // giflib asks for 255 bytes at most, which expand to less than a megabyte.
  static int Supply(GifFileType* gif, GifByteType* to, int count) {
    GifReader& reader = *static_cast<GifReader*>(gif->UserData);
    reader.interrupt_.Update(reader.check_());
    if (!reader.interrupt_.ok()) return 0;
    const size_t given = reader.rest_.copy(reinterpret_cast<char*>(to), count);
    reader.rest_.remove_prefix(given);
    reader.is_truncated_ |= given < static_cast<size_t>(count);
    return static_cast<int>(given);
  }

  bool ReadExtension() {
    int code;
    GifByteType* block;  // Its first byte is its length.
    bool is_read = DGifGetExtension(gif_, &code, &block);
    GraphicsControlBlock control;
    if (is_read && block && code == GRAPHICS_EXT_FUNC_CODE &&
        DGifExtensionToGCB(block[0], block + 1, &control)) {
      transparent_ = control.TransparentColor;
    }
    while (is_read && block) is_read = DGifGetExtensionNext(gif_, &block);
    return is_read;
  }

  absl::Status Failure() const {
    RUNNEL_RETURN_IF_ERROR(interrupt_);
    if (is_truncated_) return TruncatedImage("GIF", file_);
    const int error = gif_ ? gif_->Error : open_error_;
    if (error == D_GIF_ERR_NOT_ENOUGH_MEM)
      return absl::ResourceExhaustedError("out of memory in giflib");
    const char* reason = GifErrorString(error);
    return InvalidArgument("the GIF is damaged: ", reason ? reason : "its header is invalid");
  }

  absl::string_view file_;
  absl::string_view rest_;
  InterruptCheck check_;
  absl::Status interrupt_;
  bool is_truncated_ = false;
  int open_error_ = 0;
  int transparent_ = NO_TRANSPARENT_COLOR;
  GifFileType* gif_;
};

// As in TensorFlow, the canvas is as large as the largest frame, whatever the header says.
absl::StatusOr<TensorShape> MeasureGif(absl::string_view file, bool first_frame_only,
                                       InterruptCheck check) {
  GifReader reader(file, check);
  int64_t frames = 0;
  int64_t height = 0;
  int64_t width = 0;
  while (true) {
    RUNNEL_ASSIGN_OR_RETURN(const bool has_frame, reader.NextFrame());
    if (!has_frame) break;
    RUNNEL_RETURN_IF_ERROR(CheckImageSize("GIF", reader.frame().Height, reader.frame().Width));
    frames = first_frame_only ? 1 : frames + 1;
    height = std::max<int64_t>(height, reader.frame().Height);
    width = std::max<int64_t>(width, reader.frame().Width);
    RUNNEL_RETURN_IF_ERROR(reader.SkipFrame());
  }
  RUNNEL_RETURN_IF_ERROR(CheckImageSize("GIF", height, width, frames));
  return TensorShape{frames, height, width, 3};
}

}  // namespace

absl::StatusOr<Tensor> ReadGif(absl::string_view file, bool first_frame_only,
                               InterruptCheck check) {
  RUNNEL_ASSIGN_OR_RETURN(const TensorShape shape, MeasureGif(file, first_frame_only, check));
  RUNNEL_ASSIGN_OR_RETURN(Tensor frames, Tensor::Allocate(DT_UINT8, shape));
  const int64_t frame_bytes = shape.Count(1);
  auto* canvas = static_cast<uint8_t*>(frames.data());
  WatchedFill(canvas, frame_bytes);
  GifReader reader(file, check);
  for (int64_t i = 0; i < shape.dim(0); ++i, canvas += frame_bytes) {
    if (i > 0) WatchedCopy(canvas - frame_bytes, frame_bytes, canvas);
    RUNNEL_RETURN_IF_ERROR(reader.NextFrame().status());
    RUNNEL_RETURN_IF_ERROR(reader.DrawFrame(shape.dim(1), shape.dim(2), canvas));
  }
  return frames;
}

}  // namespace runnel::internal
