// Strings that encode other data: base64, raw numbers and TensorProtos.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/strip.h"
#include "runnel/base/errors.h"
#include "runnel/base/excerpt.h"
#include "runnel/base/watched_algorithms.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/io/messages/message_file.h"
#include "runnel/ops/compute/text_work.h"
#include "runnel/ops/kernel/fallible_loop.h"
#include "runnel/ops/strings/map_strings.h"
#include "runnel/ops/strings/register.h"
#include "runnel/tensor/listed_values.h"
#include "runnel/tensor/tensor_proto.h"

namespace runnel::internal {
namespace {

absl::StatusOr<Kernel> EncodeBase64(KernelSetup& s) {
  return MapStrings<std::string>(
      s, 30, 1, [pad = s.attr("pad").Bool()](absl::string_view bytes, std::string& text) {
        text = MapInPieces(bytes, (bytes.size() + 2) / 3 * 4, [](absl::string_view piece) {
          return absl::WebSafeBase64Escape(piece);
        });
        if (pad) text.resize((text.size() + 3) / 4 * 4, '=');
      });
}

absl::Status DecodeBase64Text(absl::string_view text, std::string& bytes) {
  if (text.size() % 4 == 0 && absl::ConsumeSuffix(&text, "=")) absl::ConsumeSuffix(&text, "=");
  const auto is_digit = [](char c) { return absl::ascii_isalnum(c) || c == '-' || c == '_'; };
  for (const int64_t i : Watched(text.size())) {
    if (is_digit(text[i])) continue;
    return InvalidArgument(QuotedExcerpt(text.substr(i, 1)), " at byte ", i,
                           R"( is not web-safe base64, which has "-" and "_" for "+" and "/")");
  }
  bool is_whole = true;
  bytes = MapInPieces(text, text.size() / 4 * 3 + 2, [&](absl::string_view piece) {
    std::string decoded;
    is_whole &= absl::WebSafeBase64Unescape(piece, &decoded);
    return decoded;
  });
  if (is_whole) return absl::OkStatus();
  return InvalidArgument("base64 cannot have a length of ", text.size());
}

absl::StatusOr<Kernel> DecodeBase64(KernelSetup& s) {
  return [count = s.input(0).num_elements()](KernelContext& c) {
    const std::string* texts = c.input<std::string>(0);
    return FallibleParallelFor(c, count, 30.0 + texts[0].size(), [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const absl::Status status = DecodeBase64Text(texts[i], c.output<std::string>()[i]);
        if (!status.ok()) return WithContext(status, Text("element ", i));
      }
      return absl::OkStatus();
    });
  };
}

absl::Status DecodeRawShape(ShapeContext& c) {
  c.set_output(0, Concatenate(c.input(0), {kUnknownDim}));
  return absl::OkStatus();
}

absl::Status DecodePaddedRawShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(1), 0, "fixed_length"));
  const std::optional<int64_t> length = c.input_int(1);
  const int bytes = ElementBytes(c.output_type(0));
  if (length && (*length <= 0 || *length % bytes != 0)) {
    return InvalidArgument("fixed_length must be a positive multiple of ", bytes, ", the size of ",
                           c.output_type(0), ", got ", *length);
  }
  c.set_output(0, Concatenate(c.input(0), {length ? *length / bytes : kUnknownDim}));
  return absl::OkStatus();
}

// Fills the output with the strings of input 0, each cut or padded with zeros to `row_bytes`.
void CopyRawRows(const KernelContext& c, int64_t rows, int64_t row_bytes, DataType type,
                 bool little_endian) {
  const int number_bytes = ElementBytes(PartType(type));
  c.ParallelFor(rows, 5 + 0.1 * row_bytes, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const std::string& bytes = c.input<std::string>(0)[i];
      char* row = c.output<char>() + i * row_bytes;
      const int64_t given = std::min(std::ssize(bytes), row_bytes);
      WatchedCopy(bytes.data(), given, row);
      WatchedFill(row + given, row_bytes - given);
      if (type == DT_BOOL) {
        for (const int64_t at : Watched(given)) row[at] = row[at] != 0;
      }
      if (little_endian) continue;
      for (const int64_t at : Watched(row_bytes / number_bytes)) {
        std::reverse(row + at * number_bytes, row + (at + 1) * number_bytes);
      }
    }
  });
}

absl::StatusOr<Kernel> DecodeRaw(KernelSetup& s) {
  return [shape = s.input(0), type = s.output_type(0),
          little_endian = s.attr("little_endian").Bool()](KernelContext& c) {
    const std::string* strings = c.input<std::string>(0);
    const int64_t rows = shape.num_elements();
    const int64_t row_bytes = rows > 0 ? std::ssize(strings[0]) : 0;
    for (const int64_t i : Watched(rows)) {
      if (std::ssize(strings[i]) == row_bytes) continue;
      return InvalidArgument("the strings must have one length, but element 0 has ", row_bytes,
                             " bytes and element ", i, " has ", strings[i].size());
    }
    if (row_bytes % ElementBytes(type) != 0) {
      return InvalidArgument("the strings' length must be a multiple of ", ElementBytes(type),
                             ", the size of ", type, ", got ", row_bytes);
    }
    TensorShape decoded = shape;
    decoded.AddDim(row_bytes / ElementBytes(type));
    RUNNEL_RETURN_IF_ERROR(c.AllocateOutput(0, decoded));
    CopyRawRows(c, rows, row_bytes, type, little_endian);
    return absl::OkStatus();
  };
}

absl::StatusOr<Kernel> DecodePaddedRaw(KernelSetup& s) {
  return [rows = s.input(0).num_elements(), row_bytes = s.ints(1)[0], type = s.output_type(0),
          little_endian = s.attr("little_endian").Bool()](KernelContext& c) {
    CopyRawRows(c, rows, row_bytes, type, little_endian);
  };
}

// A proto with fewer values than elements repeats its last value, so a few bytes of a request could
// ask for all the memory there is.
absl::Status CheckRepeats(const TensorProto& proto) {
  constexpr int64_t kMaxRepeatedBytes = 64 << 20;
  if (!proto.tensor_content().empty()) return absl::OkStatus();
  const TensorShape shape(proto.tensor_shape());
  RUNNEL_RETURN_IF_ERROR(shape.Validate());
  const int listed = NumListedValues(proto);
  int64_t bytes_each = std::max(ElementBytes(proto.dtype()), 1);
  if (proto.dtype() == DT_STRING && listed > 0)
    bytes_each += std::ssize(proto.string_val(listed - 1));
  if (shape.num_elements() - listed <= kMaxRepeatedBytes / bytes_each) return absl::OkStatus();
  return InvalidArgument(
      "a tensor of shape ", shape, " stores ", listed, " of its values; the rest, at ", bytes_each,
      " bytes each, would pass the limit of ", kMaxRepeatedBytes, " bytes for repeated values");
}

absl::StatusOr<Kernel> ParseTensor(KernelSetup& s) {
  s.UseTensors();
  s.set_flops(1);
  return [type = s.output_type(0)](KernelContext& c) -> absl::Status {
    TensorProto proto;
    RUNNEL_RETURN_IF_ERROR(
        ParseMessage(*c.input<std::string>(0), MessageFormat::kBinary, "serialized", proto));
    if (proto.dtype() != type) {
      return InvalidArgument("out_type is ", type, ", but the tensor holds ", proto.dtype());
    }
    RUNNEL_RETURN_IF_ERROR(CheckRepeats(proto));
    RUNNEL_ASSIGN_OR_RETURN(Tensor tensor, TensorFromProto(proto));
    return c.set_output(0, std::move(tensor));
  };
}

absl::StatusOr<Kernel> SerializeTensor(KernelSetup& s) {
  s.UseTensors();
  s.set_flops(1);
  return [](KernelContext& c) -> absl::Status {
    TensorProto proto;
    c.input_tensor(0).AsProtoTensorContent(&proto);
    RUNNEL_ASSIGN_OR_RETURN(std::string bytes, SerializeMessage(proto, MessageFormat::kBinary));
    return c.set_output(0, Tensor(std::move(bytes)));
  };
}

}  // namespace

void RegisterEncodingOps(OpRegistry& registry) {
  registry.Define("EncodeBase64")
      .Doc("Encodes each string in web-safe base64.")
      .Input("input: string")
      .Output("output: string")
      .Attr("pad: bool = false")
      .Shape(UnchangedShape)
      .Kernel(EncodeBase64);
  registry.Define("DecodeBase64")
      .Doc("Decodes each string from web-safe base64, padded or not.")
      .Input("input: string")
      .Output("output: string")
      .Shape(UnchangedShape)
      .Kernel(DecodeBase64);
  registry.Define("DecodeRaw")
      .Doc("Reads the bytes of equally long strings as numbers, along a new last dimension.")
      .Input("bytes: string")
      .Output("output: out_type")
      .Attr("out_type: {numbertype, bool}")
      .Attr("little_endian: bool = true")
      .Shape(DecodeRawShape)
      .Kernel(DecodeRaw);
  registry.Define("DecodePaddedRaw")
      .Doc("Is DecodeRaw on strings that are first cut, or padded with zeros, to fixed_length.")
      .Input("input_bytes: string")
      .Parameter("fixed_length: int32")
      .Output("output: out_type")
      .Attr("out_type: realnumbertype")
      .Attr("little_endian: bool = true")
      .Shape(DecodePaddedRawShape)
      .Kernel(DecodePaddedRaw);
  registry.Define("ParseTensor")
      .Doc("Reads a binary TensorProto.")
      .Input("serialized: string")
      .Output("output: out_type")
      .Attr("out_type: type")
      .Shape([](ShapeContext& c) { return CheckRank(c.input(0), 0, "serialized"); })
      .Kernel(ParseTensor);
  registry.Define("SerializeTensor")
      .Doc("Writes a tensor as a binary TensorProto.")
      .Input("tensor: T")
      .Output("serialized: string")
      .Attr("T: type")
      .Shape(ScalarShape)
      .Kernel(SerializeTensor);
}

}  // namespace runnel::internal
