// The ops that decode and encode image files.

#include <algorithm>
#include <limits>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "runnel/base/interrupt_watch.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/compute/integer_view.h"
#include "runnel/ops/image/codecs.h"
#include "runnel/ops/image/register.h"
#include "runnel/ops/kernel/kernel.h"

namespace runnel::internal {
namespace {

// A file's size is not known while planning. This is about that of a small photograph, which is
// enough for two decoders to be run side by side.
constexpr double kDecodingFlops = 1e7;

enum Format { kPng, kJpeg, kGif, kBmp };

struct FormatInfo {
  absl::string_view name;
  absl::string_view magic;
};
constexpr FormatInfo kFormats[] = {
    {"PNG", "\x89PNG\r\n\x1a\n"}, {"JPEG", "\xff\xd8\xff"}, {"GIF", "GIF8"}, {"BMP", "BM"}};

absl::StatusOr<Format> FormatOf(absl::string_view file) {
  if (file.empty()) return InvalidArgument("contents is empty, and so not an image");
  for (const Format format : {kPng, kJpeg, kGif, kBmp}) {
    const auto [name, magic] = kFormats[format];
    if (absl::StartsWith(file, magic)) return format;
    if (absl::StartsWith(magic, file)) return TruncatedImage(name, file);
  }
  return InvalidArgument("contents is not a PNG, JPEG, GIF or BMP file: it begins \"",
                         absl::CHexEscape(file.substr(0, 16)), "\"");
}

absl::Status WrongFormat(Format format) {
  return InvalidArgument("contents is a ", kFormats[format].name,
                         ", which this op does not read; DecodeImage does");
}

absl::Status CheckAttrIn(const ShapeContext& c, absl::string_view name, int64_t low, int64_t high) {
  const int64_t value = c.attr(name).Int();
  if (value >= low && value <= high) return absl::OkStatus();
  return InvalidArgument(name, " must be from ", low, " to ", high, ", got ", value);
}

absl::Status DecodeShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(0), 0, "contents"));
  const int64_t channels = c.attr("channels").Int();
  if (channels < 0 || channels == 2 || channels > 4) {
    return InvalidArgument("channels must be 0, 1, 3 or 4, got ", channels);
  }
  if (!c.attr("expand_animations").Bool()) {
    c.set_output(0, {kUnknownDim, kUnknownDim, channels == 0 ? kUnknownDim : channels});
  }
  return absl::OkStatus();
}

absl::Status DecodeGifShape(ShapeContext& c) {
  c.set_output(0, {kUnknownDim, kUnknownDim, kUnknownDim, 3});
  return CheckRank(c.input(0), 0, "contents");
}

absl::Status DecodeJpegShape(ShapeContext& c) {
  const int64_t ratio = c.attr("ratio").Int();
  if (ratio != 1 && ratio != 2 && ratio != 4 && ratio != 8) {
    return InvalidArgument("ratio must be 1, 2, 4 or 8, got ", ratio);
  }
  const std::string& method = c.attr("dct_method").String();
  if (!method.empty() && method != "INTEGER_FAST" && method != "INTEGER_ACCURATE") {
    return InvalidArgument("dct_method must be INTEGER_FAST, INTEGER_ACCURATE or empty, got \"",
                           method, "\"");
  }
  return DecodeShape(c);
}

absl::Status DecodeAndCropShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(DecodeJpegShape(c));
  if (!c.input(1).IsCompatibleWith({4})) {
    return InvalidArgument("crop_window must hold y, x, height and width, but has shape ",
                           c.input(1));
  }
  if (const std::optional<Dims> window = c.input_ints(1)) {
    if ((*window)[2] <= 0 || (*window)[3] <= 0) {
      return InvalidArgument("crop_window must have a positive height and width, got ", *window);
    }
    const int64_t channels = c.attr("channels").Int();
    c.set_output(0, {(*window)[2], (*window)[3], channels == 0 ? kUnknownDim : channels});
  }
  return absl::OkStatus();
}

template <typename From, typename To>
absl::StatusOr<Tensor> Scaled(const Tensor& image, To factor) {
  RUNNEL_ASSIGN_OR_RETURN(Tensor scaled,
                          Tensor::Allocate(DataTypeToEnum<To>::value, image.shape()));
  const auto* from = static_cast<const From*>(image.data());
  auto* to = static_cast<To*>(scaled.data());
  for (const int64_t i : Watched(image.NumElements(), 1)) to[i] = static_cast<To>(from[i] * factor);
  return scaled;
}

absl::StatusOr<Tensor> Widened(const Tensor& image, DataType type) {
  if (image.dtype() == type) return image;
  if (type == DT_UINT16) return Scaled<uint8_t>(image, uint16_t{256});
  return image.dtype() == DT_UINT8 ? Scaled<uint8_t>(image, 1.f / 255)
                                   : Scaled<uint16_t>(image, 1.f / 65535);
}

// What an op does with frames.
enum class Frames {
  kOne,     // Refuses an animation.
  kFirst,   // Gives its first frame.
  kOfGifs,  // Gives a GIF a dimension for them.
  kAlways,  // Gives every image that dimension.
};

struct Decoder {
  absl::Status operator()(KernelContext& c) const {
    const std::string& file = *c.input<std::string>(0);
    RUNNEL_ASSIGN_OR_RETURN(const Format format, FormatOf(file));
    if (!(formats >> format & 1)) return WrongFormat(format);
    RUNNEL_ASSIGN_OR_RETURN(Tensor image, Read(c, format, file));
    RUNNEL_ASSIGN_OR_RETURN(image, Widened(image, type));
    TensorShape shape = image.shape();
    if (format != kGif) {
      if (frames == Frames::kAlways) shape.InsertDim(0, 1);
    } else if (frames == Frames::kOne || frames == Frames::kFirst) {
      if (shape.dim(0) > 1) {
        return InvalidArgument("contents is a GIF of ", shape.dim(0),
                               " frames, which only DecodeGif and DecodeImage read");
      }
      shape.RemoveDim(0);
    }
    RUNNEL_ASSIGN_OR_RETURN(image, image.Reshaped(shape));
    return c.set_output(0, std::move(image));
  }

  absl::StatusOr<Tensor> Read(KernelContext& c, Format format, absl::string_view file) const {
    const auto check = [&] { return c.CheckInterrupt(); };
    const int channels = jpeg.channels;
    RunEnvironment& threads = *c.frame().environment;
    if (format == kPng) {
      return ReadPng(file, channels, type == DT_UINT8 ? DT_UINT8 : DT_UINT16, check, threads);
    }
    if (format == kBmp) return ReadBmp(file, channels);
    if (format == kGif) {
      if (channels == 0 || channels == 3) return ReadGif(file, frames == Frames::kFirst, check);
      return InvalidArgument("a GIF is decoded to 3 channels, not ", channels);
    }
    JpegReadOptions options = jpeg;
    if (crops) {
      const int32_t* window = c.input<int32_t>(1);
      options.window = {window[0], window[1], window[2], window[3]};
    }
    return ReadJpeg(file, options, check, threads);
  }

  unsigned formats;  // A bit for each Format that the op reads.
  Frames frames;
  DataType type;
  bool crops;
  JpegReadOptions jpeg;
};

absl::StatusOr<Kernel> MakeDecoder(KernelSetup& s, unsigned formats, Frames frames) {
  s.UseTensors();
  s.set_flops(kDecodingFlops);
  Decoder decoder = {formats, frames, s.output_type(0), s.num_inputs() == 2};
  if (s.attr("expand_animations").Bool()) decoder.frames = Frames::kOfGifs;
  JpegReadOptions& jpeg = decoder.jpeg;
  jpeg.channels = frames == Frames::kAlways ? 3 : static_cast<int>(s.attr("channels").Int());
  if (s.attrs().Find("ratio")) {
    jpeg.ratio = static_cast<int>(s.attr("ratio").Int());
    jpeg.fancy_upscaling = s.attr("fancy_upscaling").Bool();
    jpeg.accurate_dct = s.attr("dct_method").String() == "INTEGER_ACCURATE";
    jpeg.recover_truncated = s.attr("try_recover_truncated").Bool();
    jpeg.acceptable_fraction = s.attr("acceptable_fraction").Float();
  }
  return decoder;
}

OpBuilder DefineDecoder(OpRegistry& registry, absl::string_view name, unsigned formats,
                        Frames frames = Frames::kOne) {
  OpBuilder op = registry.Define(name);
  op.Input("contents: string");
  op.Kernel([=](KernelSetup& s) { return MakeDecoder(s, formats, frames); });
  if (frames != Frames::kAlways) op.Attr("channels: int = 0");
  return op;
}

OpBuilder DefineJpegDecoder(OpRegistry& registry, absl::string_view name, unsigned formats) {
  OpBuilder op = DefineDecoder(registry, name, formats);
  op.Output("image: uint8")
      .Attr("ratio: int = 1")
      .Attr("fancy_upscaling: bool = true")
      .Attr("try_recover_truncated: bool = false")
      .Attr("acceptable_fraction: float = 1")
      .Attr("dct_method: string = ''");
  return op;
}

absl::Status ExtractJpegShapeShape(ShapeContext& c) {
  c.set_output(0, {3});
  return CheckRank(c.input(0), 0, "contents");
}

absl::StatusOr<Kernel> ExtractJpegShape(KernelSetup& s) {
  return [type = s.output_type(0)](KernelContext& c) -> absl::Status {
    const std::string& file = *c.input<std::string>(0);
    RUNNEL_ASSIGN_OR_RETURN(const Format format, FormatOf(file));
    if (format != kJpeg) return WrongFormat(format);
    RUNNEL_ASSIGN_OR_RETURN(const Dims shape, ReadJpegShape(file));
    for (int i = 0; i < 3; ++i) StoreIndex(shape[i], type, c.output(), i);
    return absl::OkStatus();
  };
}

// The kernel that gives a file for each image of input 0, from write(pixels, check).
template <typename Write>
Kernel MakeEncoder(KernelSetup& s, double nanoseconds_per_byte, Write write) {
  const TensorShape& shape = s.input(0);
  const Pixels layout = {nullptr, s.input_type(0), shape.dim(-3), shape.dim(-2), shape.dim(-1)};
  const int64_t bytes = shape.Count(-3) * ElementBytes(layout.type);
  const int64_t count = shape.Count(0, -3);
  const double nanoseconds = 5000 + nanoseconds_per_byte * bytes;
  s.set_flops(10 * nanoseconds * count);
  return [=](KernelContext& c) {
    std::vector<absl::Status> results(count);
    c.ParallelFor(count, nanoseconds, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        Pixels pixels = layout;
        pixels.data = c.input<char>(0) + i * bytes;
        absl::StatusOr<std::string> file = write(pixels, [&] { return c.CheckInterrupt(); });
        results[i] = file.status();
        if (file.ok()) c.output<std::string>()[i] = *std::move(file);
      }
    });
    absl::Status first_error;
    for (const absl::Status& result : results) first_error.Update(result);
    return first_error;
  };
}

absl::Status EncodePngShape(ShapeContext& c) {
  const PartialShape& image = c.input(0);
  RUNNEL_RETURN_IF_ERROR(CheckAttrIn(c, "compression", -1, 9));
  RUNNEL_RETURN_IF_ERROR(CheckRankAtLeast(image, 3, "image"));
  if (image.dim(-1) == 0 || image.dim(-1) > 4) {
    return InvalidArgument("image must have from 1 to 4 channels, got ", image);
  }
  if (image.dim(-2) == 0 || image.dim(-3) == 0) {
    return InvalidArgument("image must have a height and a width of at least 1, got ", image);
  }
  c.set_output(0, image.Subshape(0, -3));
  return absl::OkStatus();
}

absl::StatusOr<Kernel> EncodePng(KernelSetup& s) {
  const auto compression = static_cast<int>(s.attr("compression").Int());
  return MakeEncoder(s, 40, [=](const Pixels& pixels, InterruptCheck check) {
    return WritePng(pixels, compression, check);
  });
}

absl::Status JpegFileShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(0), 3, "image"));
  const std::string& format = c.attr("format").String();
  const int64_t channels = c.input(0).dim(2);
  const bool may_be_grey = DimsAgree(channels, 1) && format != "rgb";
  const bool may_be_rgb = DimsAgree(channels, 3) && format != "grayscale";
  if (!may_be_grey && !may_be_rgb) {
    return InvalidArgument("image must have 1 channel (grayscale) or 3 (rgb), got ", c.input(0),
                           format.empty() ? "" : " for the format ", format);
  }
  return ScalarShape(c);
}

absl::Status EncodeJpegShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckAttrIn(c, "quality", 0, 100));
  for (const char* name : {"x_density", "y_density"}) {
    RUNNEL_RETURN_IF_ERROR(CheckAttrIn(c, name, 0, std::numeric_limits<uint16_t>::max()));
  }
  return JpegFileShape(c);
}

absl::Status VariableQualityShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(1), 0, "quality"));
  const int64_t quality = c.input_int(1).value_or(0);
  if (quality < 0 || quality > 100)
    return InvalidArgument("quality must be from 0 to 100, got ", quality);
  return JpegFileShape(c);
}

Kernel JpegEncoder(KernelSetup& s, const JpegWriteOptions& options) {
  return MakeEncoder(s, 2, [=](const Pixels& pixels, InterruptCheck check) {
    return WriteJpeg(pixels, options, check);
  });
}

absl::StatusOr<Kernel> EncodeJpeg(KernelSetup& s) {
  const JpegWriteOptions options = {
      .quality = static_cast<int>(s.attr("quality").Int()),
      .progressive = s.attr("progressive").Bool(),
      .optimize_size = s.attr("optimize_size").Bool(),
      .chroma_downsampling = s.attr("chroma_downsampling").Bool(),
      .density_in_centimetres = s.attr("density_unit").String() == "cm",
      .x_density = static_cast<int>(s.attr("x_density").Int()),
      .y_density = static_cast<int>(s.attr("y_density").Int()),
      .xmp_metadata = s.attr("xmp_metadata").String()};
  return JpegEncoder(s, options);
}

}  // namespace

void RegisterCodingOps(OpRegistry& registry) {
  constexpr unsigned kAllButBmp = 1 << kPng | 1 << kJpeg | 1 << kGif;
  DefineDecoder(registry, "DecodeImage", kAllButBmp | 1 << kBmp, Frames::kFirst)
      .Doc("Decodes a PNG, JPEG, GIF or BMP file; a GIF's frames may be a first dimension.")
      .Output("image: dtype")
      .Attr("dtype: {uint8, uint16, float} = DT_UINT8")
      .Attr("expand_animations: bool = true")
      .Shape(DecodeShape);
  DefineDecoder(registry, "DecodePng", kAllButBmp)
      .Doc("Decodes a PNG file, or a JPEG or a still GIF, to [height, width, channels].")
      .Output("image: dtype")
      .Attr("dtype: {uint8, uint16} = DT_UINT8")
      .Shape(DecodeShape);
  DefineDecoder(registry, "DecodeGif", kAllButBmp, Frames::kAlways)
      .Doc("Decodes a GIF file, or a PNG or a JPEG, to [frames, height, width, 3].")
      .Output("image: uint8")
      .Shape(DecodeGifShape);
  DefineDecoder(registry, "DecodeBmp", 1 << kBmp)
      .Doc("Decodes an uncompressed BMP file to [height, width, channels].")
      .Output("image: uint8")
      .Shape(DecodeShape);
  DefineJpegDecoder(registry, "DecodeJpeg", kAllButBmp)
      .Doc("Decodes a JPEG file, or a PNG or a still GIF, to [height, width, channels].")
      .Shape(DecodeJpegShape);
  DefineJpegDecoder(registry, "DecodeAndCropJpeg", 1 << kJpeg)
      .Doc("Decodes only the window (y, x, height, width) of a JPEG file.")
      .Input("crop_window: int32")
      .Shape(DecodeAndCropShape);
  registry.Define("ExtractJpegShape")
      .Doc("Reads the height, width and channels of a JPEG file from its header.")
      .Input("contents: string")
      .Output("image_shape: output_type")
      .Attr("output_type: {int32, int64} = DT_INT32")
      .Shape(ExtractJpegShapeShape)
      .Kernel(ExtractJpegShape);

  registry.Define("EncodePng")
      .Doc("Encodes each [height, width, channels] image as a PNG file.")
      .Input("image: T")
      .Output("contents: string")
      .Attr("compression: int = -1")
      .Attr("T: {uint8, uint16} = DT_UINT8")
      .Shape(EncodePngShape)
      .Kernel(EncodePng);
  registry.Define("EncodeJpeg")
      .Doc("Encodes a grey or RGB image as a JPEG file.")
      .Input("image: uint8")
      .Output("contents: string")
      .Attr("format: {'', 'grayscale', 'rgb'} = ''")
      .Attr("quality: int = 95")
      .Attr("progressive: bool = false")
      .Attr("optimize_size: bool = false")
      .Attr("chroma_downsampling: bool = true")
      .Attr("density_unit: {'in', 'cm'} = 'in'")
      .Attr("x_density: int = 300")
      .Attr("y_density: int = 300")
      .Attr("xmp_metadata: string = ''")
      .Shape(EncodeJpegShape)
      .Kernel(EncodeJpeg);
  registry.Define("EncodeJpegVariableQuality")
      .Doc("Is EncodeJpeg with the quality as an input, and the default for all else.")
      .Input("images: uint8")
      .Parameter("quality: int32")
      .Output("contents: string")
      .Shape(VariableQualityShape)
      .Kernel([](KernelSetup& s) {
        return JpegEncoder(s, {.quality = static_cast<int>(s.ints(1)[0])});
      });
}

}  // namespace runnel::internal
