// JPEG, through libjpeg-turbo.

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <new>
#include <string>
#include <utility>
#include <vector>

#include "runnel/base/interruption.h"
#include "runnel/base/memory_budget.h"
#include "runnel/ops/image/codecs.h"
#include "runnel/ops/image/error_trap.h"

// This needs <cstdio> before it.
#include <jpeglib.h>
// And this needs <jpeglib.h>.
#include <jerror.h>

namespace runnel::internal {
namespace {

// Each scan of a progressive file costs a pass over the image, and may take only a few bytes.
// Encoders write about ten.
constexpr int kMaxScans = 500;

// Without fancy upscaling, jpeg_crop_scanline of libjpeg-turbo 2.1.5 writes over the library's own
// tables if the window leaves a subsampled channel one sample wide. Such a channel has a sample for
// four pixels at most.
constexpr int kMaxUnsafeCropWidth = 4;

// What decoding costs with libjpeg-turbo's SIMD code. Only the ratio of the two matters much.
constexpr double kHuffmanNanosecondsPerByte = 7;
constexpr double kOtherNanosecondsPerSample = 0.3;
// A second decoder takes some microseconds to set up, and must save a tenth of the time to pay.
constexpr double kLeastSharedNanoseconds = 3e4;
constexpr double kMostSkippedForRest = 8;

// libjpeg's handlers of errors and of progress.
struct Trap : jpeg_error_mgr, ErrorTrap {
  static_assert(sizeof(message) >= JMSG_LENGTH_MAX);

  explicit Trap(InterruptCheck check) : jpeg_error_mgr(), ErrorTrap(check) {
    jpeg_std_error(this);
    output_message = [](j_common_ptr) {};
    error_exit = OnError;
    progress.progress_monitor = OnProgress;
  }

  static void OnError(j_common_ptr codec) {
    Trap& trap = *static_cast<Trap*>(codec->err);
    trap.format_message(codec, trap.message);
    // The second comes of passing the limit in the environment variable JPEGMEM.
    if (trap.msg_code == JERR_OUT_OF_MEMORY || trap.msg_code == JERR_NO_BACKING_STORE) {
      trap.obstacle = absl::ResourceExhaustedError("out of memory in libjpeg");
    }
    trap.Leave();
  }

  // Is called for each row of each pass.
  static void OnProgress(j_common_ptr codec) {
    Trap& trap = *static_cast<Trap*>(codec->err);
    if (codec->is_decompressor &&
        reinterpret_cast<j_decompress_ptr>(codec)->input_scan_number > kMaxScans) {
      trap.Leave();
    }
    trap.LeaveIfInterrupted();
  }

  jpeg_progress_mgr progress = {};
};

// For more than one pass, libjpeg keeps a coefficient for each sample of the whole image.
absl::Status CheckRoomForCoefficients(int64_t samples) {
  return CheckRoomFor("a JPEG of several passes", samples, sizeof(JCOEF));
}

// Adobe's programs store the four inks inverted.
void InksToRgb(const JSAMPLE* inks, bool is_inverted, int64_t count, JSAMPLE* rgb) {
  const int flip = is_inverted ? 0 : 255;
  for (int64_t x = 0; x < count; ++x, inks += 4) {
    for (int i = 0; i < 3; ++i) *rgb++ = (inks[i] ^ flip) * (inks[3] ^ flip) / 255;
  }
}

class JpegReader {
 public:
  JpegReader(absl::string_view file, const JpegReadOptions& options, InterruptCheck check)
      : file_(file), options_(options), check_(check), trap_(check) {}
  JpegReader(const JpegReader&) = delete;
  ~JpegReader() { jpeg_destroy_decompress(&codec_); }

  absl::StatusOr<Dims> ReadHeader() {
    source_ = {.next_input_byte = reinterpret_cast<const JOCTET*>(file_.data()),
               .bytes_in_buffer = file_.size(),
               .init_source = [](j_decompress_ptr) {},
               .fill_input_buffer = OnEndOfFile,
               .skip_input_data = Skip,
               .resync_to_restart = jpeg_resync_to_restart,
               .term_source = [](j_decompress_ptr) {}};
    codec_.err = &trap_;
    RUNNEL_RETURN_IF_ERROR(Try([&] {
      jpeg_create_decompress(&codec_);
      codec_.client_data = this;
      codec_.src = &source_;
      codec_.progress = &trap_.progress;
      jpeg_read_header(&codec_, TRUE);
    }));
    return Dims{codec_.image_height, codec_.image_width, codec_.num_components};
  }

  // Reads the header and applies the options.
  absl::Status Prepare() {
    RUNNEL_ASSIGN_OR_RETURN(const Dims stated, ReadHeader());
    RUNNEL_RETURN_IF_ERROR(CheckImageSize("JPEG", stated[0], stated[1]));
    const int channels = options_.channels ? options_.channels : std::min<int>(stated[2], 3);
    channels_ = channels;
    if (channels != 1 && channels != 3) {
      return InvalidArgument("a JPEG is decoded to 1 or 3 channels, not ", channels);
    }
    const bool has_inks =
        codec_.jpeg_color_space == JCS_CMYK || codec_.jpeg_color_space == JCS_YCCK;
    if (has_inks && channels == 1) {
      return InvalidArgument("a CMYK JPEG is decoded to 3 channels, not 1");
    }
    codec_.out_color_space = has_inks ? JCS_CMYK : channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
    codec_.do_fancy_upsampling = options_.fancy_upscaling;
    codec_.dct_method = options_.accurate_dct ? JDCT_ISLOW : JDCT_IFAST;
    codec_.scale_num = 1;
    codec_.scale_denom = options_.ratio;
    return Try([&] {
      jpeg_calc_output_dimensions(&codec_);
      has_many_scans_ = jpeg_has_multiple_scans(&codec_);
    });
  }

  absl::StatusOr<Tensor> Read(RunEnvironment& threads) {
    RUNNEL_RETURN_IF_ERROR(Prepare());
    RUNNEL_ASSIGN_OR_RETURN(const Window window, ChooseWindow());

    RUNNEL_ASSIGN_OR_RETURN(Tensor image,
                            Tensor::Allocate(DT_UINT8, {window.height, window.width, channels_}));
    if (has_many_scans_) RUNNEL_RETURN_IF_ERROR(CheckRoomForCoefficients(StoredSamples()));

    // libjpeg moves the window's left edge back to the start of a block.
    const bool crops_rows =
        options_.window && (options_.fancy_upscaling || window.width > kMaxUnsafeCropWidth);
    auto left = static_cast<JDIMENSION>(crops_rows ? window.left : 0);
    auto width = static_cast<JDIMENSION>(window.width);
    RUNNEL_RETURN_IF_ERROR(Try([&] {
      jpeg_start_decompress(&codec_);
      if (crops_rows) jpeg_crop_scanline(&codec_, &left, &width);
      if (window.top > 0) jpeg_skip_scanlines(&codec_, window.top);
    }));
    absl::Status status;
    if (threads.num_threads() > 1 && ShareRows(threads, image, status)) return image;
    if (status.ok()) status = ReadRows(window.left - left, window.height, image);
    RUNNEL_RETURN_IF_ERROR(AcceptIfEnough(status, image));
    // Damage that looks like a marker ends a scan early, and libjpeg fills in the rest with grey.
    // It shows only when the markers are read on to the end of the image.
    if (codec_.output_scanline == codec_.output_height) {
      RUNNEL_RETURN_IF_ERROR(Try([&] { jpeg_finish_decompress(&codec_); }));
    }
    return image;
  }

 private:
  using Window = JpegReadOptions::Window;

  template <typename Body>
  absl::Status Try(const Body& body) {
    if (trap_.RunsToEnd(body) || !trap_.obstacle.ok()) return trap_.obstacle;
    if (is_truncated_) return TruncatedImage("JPEG", file_);
    if (codec_.input_scan_number > kMaxScans) {
      return InvalidArgument("a JPEG may have at most ", kMaxScans, " scans, but this has more");
    }
    return InvalidArgument("cannot decode the JPEG: ", trap_.message);
  }

  static boolean OnEndOfFile(j_decompress_ptr codec) {
    JpegReader& reader = *static_cast<JpegReader*>(codec->client_data);
    // If one made-up end was not enough, the cut is inside a table or a header.
    const bool was_truncated = std::exchange(reader.is_truncated_, true);
    if (was_truncated || !reader.options_.recover_truncated) ERREXIT(codec, JERR_INPUT_EOF);
    static constexpr JOCTET kEndOfImage[] = {0xff, JPEG_EOI};
    codec->src->next_input_byte = kEndOfImage;
    codec->src->bytes_in_buffer = sizeof(kEndOfImage);
    return TRUE;
  }

  static void Skip(j_decompress_ptr codec, long count) {
    const size_t skipped = std::min<size_t>(std::max(count, 0L), codec->src->bytes_in_buffer);
    codec->src->next_input_byte += skipped;
    codec->src->bytes_in_buffer -= skipped;
  }

  int64_t StoredSamples() const {
    int64_t samples = 0;
    for (const jpeg_component_info& channel :
         absl::MakeSpan(codec_.comp_info, codec_.num_components)) {
      samples += int64_t{channel.width_in_blocks} * channel.height_in_blocks * DCTSIZE2;
    }
    return samples;
  }

  absl::StatusOr<Window> ChooseWindow() const {
    const int64_t height = codec_.output_height;
    const int64_t width = codec_.output_width;
    const Window w = options_.window.value_or(Window{0, 0, height, width});
    if (w.top >= 0 && w.left >= 0 && w.height > 0 && w.width > 0 && w.top + w.height <= height &&
        w.left + w.width <= width) {
      return w;
    }
    return InvalidArgument("crop_window ", Dims{w.top, w.left, w.height, w.width},
                           " (y, x, height, width) must lie inside the image, which is ", width,
                           " wide and ", height, " high");
  }

  // Reads the upper rows, with the result `status`, while a second decoder reads the lower ones.
  // That one must first decode the Huffman codes of the upper rows, but can skip the rest of their
  // work. True if `image` is then whole. If the file is at all unusual, or no other thread came,
  // this decoder is left to go on from where it stopped.
  bool ShareRows(RunEnvironment& threads, Tensor& image, absl::Status& status) {
    if (options_.window || has_many_scans_ || !options_.fancy_upscaling || options_.ratio > 1) {
      return false;
    }
    const double skipping = kHuffmanNanosecondsPerByte * file_.size();
    const double rest = kOtherNanosecondsPerSample * image.NumElements();
    if (rest < kLeastSharedNanoseconds || skipping > kMostSkippedForRest * rest) return false;
    const int64_t block_rows = codec_.max_v_samp_factor * DCTSIZE;
    const double share = (skipping + rest) / (skipping + 2 * rest);  // Both then end together.
    const int64_t split = std::llround(share * image.dim_size(0) / block_rows) * block_rows;
    if (split == 0 || split >= image.dim_size(0)) return false;
    std::atomic<bool> is_claimed = false;
    bool has_lower_rows = false;
    threads.ParallelFor(2, share * (skipping + rest), [&](int64_t job, int64_t end) {
      for (; job < end; ++job) {
        if (job == 0) status = ReadRows(0, split, image);
        if (is_claimed.exchange(true) || job == 0) continue;
        has_lower_rows = JpegReader(file_, options_, check_).ReadFlawlessRowsFrom(split, image);
      }
    });
    return status.ok() && has_lower_rows;
  }

  bool ReadFlawlessRowsFrom(int64_t first, Tensor& image) {
    rows_read_ = first;
    const auto skip = [&] {
      jpeg_start_decompress(&codec_);
      jpeg_skip_scanlines(&codec_, first);
    };
    return Prepare().ok() && Try(skip).ok() && ReadRows(0, image.dim_size(0), image).ok() &&
           Try([&] { jpeg_finish_decompress(&codec_); }).ok() && trap_.num_warnings == 0 &&
           !is_truncated_;
  }

  // Fills `image` on to row `end`, leaving out the first `margin` pixels of each row that libjpeg
  // gives.
  absl::Status ReadRows(int64_t margin, int64_t end, Tensor& image) {
    const int64_t width = image.dim_size(1);
    const int64_t row_bytes = width * image.dim_size(2);
    const int64_t given_bytes = int64_t{codec_.output_width} * codec_.output_components;
    const bool has_inks = codec_.out_color_space == JCS_CMYK;
    std::vector<JSAMPLE> given(given_bytes == row_bytes ? 0 : given_bytes);
    auto* pixels = static_cast<JSAMPLE*>(image.data());
    return Try([&] {
      for (; rows_read_ < end; ++rows_read_) {
        JSAMPLE* row = pixels + rows_read_ * row_bytes;
        JSAMPROW target = given.empty() ? row : given.data();
        if (jpeg_read_scanlines(&codec_, &target, 1) != 1) ERREXIT(&codec_, JERR_INPUT_EOF);
        const JSAMPLE* wanted = target + margin * codec_.output_components;
        if (has_inks) {
          InksToRgb(wanted, codec_.saw_Adobe_marker, width, row);
        } else if (!given.empty()) {
          std::memcpy(row, wanted, row_bytes);
        }
      }
    });
  }

  // The error of ReadRows, unless the file is only cut, and late enough. The rest is then black.
  absl::Status AcceptIfEnough(const absl::Status& status, Tensor& image) const {
    RUNNEL_RETURN_IF_ERROR(trap_.obstacle);
    const int64_t height = image.dim_size(0), row_bytes = image.dim_size(1) * image.dim_size(2);
    auto* pixels = static_cast<JSAMPLE*>(image.data());
    const float fraction = static_cast<float>(rows_read_) / static_cast<float>(height);
    if (status.ok() || !is_truncated_ || !(fraction >= options_.acceptable_fraction)) return status;
    std::memset(pixels + rows_read_ * row_bytes, 0, (height - rows_read_) * row_bytes);
    return absl::OkStatus();
  }

  absl::string_view file_;
  JpegReadOptions options_;
  InterruptCheck check_;
  int channels_ = 0;
  bool has_many_scans_ = false;
  bool is_truncated_ = false;
  int64_t rows_read_ = 0;
  Trap trap_;
  jpeg_source_mgr source_ = {};
  jpeg_decompress_struct codec_ = {};
};

// Collects what libjpeg writes.
struct StringDestination : jpeg_destination_mgr {
  StringDestination() : jpeg_destination_mgr() {
    init_destination = [](j_compress_ptr codec) { Grow(codec); };
    empty_output_buffer = Grow;
    term_destination = [](j_compress_ptr) {};
  }

  static boolean Grow(j_compress_ptr codec) {
    auto& self = *static_cast<StringDestination*>(codec->dest);
    const size_t used = self.file.size();
    try {
      const InterruptScope uninterrupted(nullptr);  // The trap does the looking.
      const size_t more = used + 4096;
      AnnounceText(more);
      self.file.resize(used + more);
    } catch (const std::bad_alloc&) {
      // An exception must not pass through C, nor a jump leave a handler.
    }
    if (self.file.size() == used) ERREXIT1(codec, JERR_OUT_OF_MEMORY, 0);
    self.next_output_byte = reinterpret_cast<JOCTET*>(self.file.data()) + used;
    self.free_in_buffer = self.file.size() - used;
    return TRUE;
  }

  std::string file;
};

void Configure(const Pixels& pixels, const JpegWriteOptions& options, jpeg_compress_struct& codec) {
  codec.image_height = pixels.height;
  codec.image_width = pixels.width;
  codec.input_components = static_cast<int>(pixels.channels);
  codec.in_color_space = pixels.channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
  jpeg_set_defaults(&codec);
  codec.optimize_coding = options.optimize_size;
  codec.density_unit = options.density_in_centimetres ? 2 : 1;
  codec.X_density = options.x_density;
  codec.Y_density = options.y_density;
  jpeg_set_quality(&codec, options.quality, /*force_baseline=*/TRUE);
  if (options.progressive) jpeg_simple_progression(&codec);
  if (!options.chroma_downsampling) {
    codec.comp_info[0].h_samp_factor = codec.comp_info[0].v_samp_factor = 1;
  }
}

}  // namespace

absl::StatusOr<Tensor> ReadJpeg(absl::string_view file, const JpegReadOptions& options,
                                InterruptCheck check, RunEnvironment& threads) {
  return JpegReader(file, options, check).Read(threads);
}

absl::StatusOr<Dims> ReadJpegShape(absl::string_view file) {
  return JpegReader(file, {}, [] { return absl::OkStatus(); }).ReadHeader();
}

absl::StatusOr<std::string> WriteJpeg(const Pixels& pixels, const JpegWriteOptions& options,
                                      InterruptCheck check) {
  RUNNEL_RETURN_IF_ERROR(CheckImageSize("JPEG", pixels.height, pixels.width));
  if (pixels.channels != 1 && pixels.channels != 3) {
    return InvalidArgument("a JPEG has 1 or 3 channels, got ", pixels.channels);
  }
  // XMP goes in an APP1 segment, after this name and its NUL.
  constexpr char kXmpName[] = "http://ns.adobe.com/xap/1.0/";
  constexpr size_t kMaxXmpBytes = 65533 - sizeof(kXmpName);
  if (options.xmp_metadata.size() > kMaxXmpBytes) {
    return InvalidArgument("xmp_metadata may have at most ", kMaxXmpBytes, " bytes, got ",
                           options.xmp_metadata.size());
  }
  const std::string xmp = std::string(kXmpName, sizeof(kXmpName)) + options.xmp_metadata;
  if (options.progressive || options.optimize_size) {
    RUNNEL_RETURN_IF_ERROR(
        CheckRoomForCoefficients(pixels.height * pixels.width * pixels.channels));
  }

  Trap trap(check);
  StringDestination destination;
  jpeg_compress_struct codec = {};
  codec.err = &trap;
  const bool is_written = trap.RunsToEnd([&] {
    jpeg_create_compress(&codec);
    codec.dest = &destination;
    codec.progress = &trap.progress;
    Configure(pixels, options, codec);
    jpeg_start_compress(&codec, TRUE);
    if (!options.xmp_metadata.empty()) {
      jpeg_write_marker(&codec, JPEG_APP0 + 1, reinterpret_cast<const JOCTET*>(xmp.data()),
                        xmp.size());
    }
    auto* row = static_cast<JSAMPLE*>(const_cast<void*>(pixels.data));
    for (int64_t y = 0; y < pixels.height; ++y, row += pixels.width * pixels.channels) {
      jpeg_write_scanlines(&codec, &row, 1);
    }
    jpeg_finish_compress(&codec);
  });
  jpeg_destroy_compress(&codec);
  RUNNEL_RETURN_IF_ERROR(trap.obstacle);
  if (!is_written) return InvalidArgument("cannot write the JPEG: ", trap.message);
  destination.file.resize(destination.file.size() - destination.free_in_buffer);
  return std::move(destination.file);
}

}  // namespace runnel::internal
