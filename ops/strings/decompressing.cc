// DecodeCompressed.

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <new>
#include <string>

#include "runnel/base/errors.h"
#include "runnel/base/excerpt.h"
#include "runnel/base/interrupt_watch.h"
#include "runnel/base/memory_budget.h"
#include "runnel/ops/kernel/fallible_loop.h"
#include "runnel/ops/kernel/kernel.h"
#include "runnel/ops/strings/register.h"

namespace runnel::internal {
namespace {

class Inflater {
 public:
  // zlib takes the choice of its own header or gzip's as a part of the window's size.
  explicit Inflater(bool is_gzip) : is_gzip_(is_gzip) {
    if (inflateInit2(&stream_, is_gzip ? MAX_WBITS + 16 : MAX_WBITS) != Z_OK)
      throw std::bad_alloc();
  }
  Inflater(const Inflater&) = delete;
  ~Inflater() { inflateEnd(&stream_); }

  // As in TensorFlow, data that ends early gives what it holds. Streams of gzip may follow each
  // other, and what follows one of zlib is ignored.
  absl::Status Inflate(absl::string_view bytes, int64_t element, std::string& text) {
    constexpr size_t kBlock = 32 << 10;
    auto* const block = static_cast<Bytef*>(ThreadScratch(kBlock));
    inflateReset(&stream_);
    while (true) {
      const size_t offered = std::min(bytes.size(), kBlock);
      stream_.next_in = reinterpret_cast<const Bytef*>(bytes.data());
      stream_.avail_in = static_cast<uInt>(offered);
      stream_.next_out = block;
      stream_.avail_out = kBlock;
      const int result = inflate(&stream_, Z_NO_FLUSH);
      if (result == Z_MEM_ERROR) throw std::bad_alloc();
      if (result != Z_OK && result != Z_STREAM_END && result != Z_BUF_ERROR) {
        return Error(absl::StatusCode::kDataLoss, "element ", element, " is not valid ",
                     is_gzip_ ? "gzip" : "zlib",
                     " data: ", stream_.msg ? stream_.msg : zError(result));
      }
      const size_t taken = offered - stream_.avail_in, made = kBlock - stream_.avail_out;
      bytes.remove_prefix(taken);
      AnnounceText(made);
      text.append(reinterpret_cast<const char*>(block), made);
      NoteWork(100 + 3 * static_cast<double>(taken + made));
      if (result == Z_OK) continue;
      if (result == Z_BUF_ERROR || !is_gzip_ || bytes.empty()) return absl::OkStatus();
      inflateReset(&stream_);
    }
  }

 private:
  bool is_gzip_;
  z_stream stream_ = {};
};

absl::Status DecompressShape(ShapeContext& c) {
  const std::string& type = c.attr("compression_type").String();
  if (type.empty() || type == "ZLIB" || type == "GZIP") return UnchangedShape(c);
  return InvalidArgument(R"(compression_type must be "", "ZLIB" or "GZIP", got )",
                         QuotedExcerpt(type));
}

absl::StatusOr<Kernel> Decompress(KernelSetup& s) {
  const std::string& type = s.attr("compression_type").String();
  if (type.empty()) {
    s.ViewOutput(0, 0);
    return Kernel();
  }
  return [is_gzip = type == "GZIP", count = s.input(0).num_elements()](KernelContext& c) {
    const std::string* const input = c.input<std::string>(0);
    const double nanoseconds = 200 + 10 * static_cast<double>(input[count / 2].size());
    return FallibleParallelFor(c, count, nanoseconds, [&](int64_t begin, int64_t end) {
      Inflater inflater(is_gzip);
      for (int64_t i = begin; i < end; ++i) {
        RUNNEL_RETURN_IF_ERROR(inflater.Inflate(input[i], i, c.output<std::string>()[i]));
      }
      return absl::OkStatus();
    });
  };
}

}  // namespace

void RegisterDecompressingOp(OpRegistry& registry) {
  registry.Define("DecodeCompressed")
      .Doc("Decompresses each string, if compression_type is ZLIB or GZIP.")
      .Input("bytes: string")
      .Output("output: string")
      .Attr("compression_type: string = ''")
      .Shape(DecompressShape)
      .Kernel(Decompress);
}

}  // namespace runnel::internal
