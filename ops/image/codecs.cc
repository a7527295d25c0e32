#include "runnel/ops/image/codecs.h"

#include "runnel/graph/inference/shape_rules.h"

namespace runnel::internal {

absl::Status CheckImageSize(absl::string_view format, int64_t height, int64_t width,
                            int64_t frames) {
  const int64_t pixels = MultiplyDims(MultiplyDims(height, width), frames);
  if (pixels > 0 && pixels <= kMaxImagePixels) return absl::OkStatus();
  return InvalidArgument("a ", format, " must have from 1 to ", kMaxImagePixels,
                         " pixels, but this one is ", width, " wide and ", height, " high",
                         frames == 1 ? "" : Text(", with ", frames, " frames"));
}

absl::Status TruncatedImage(absl::string_view format, absl::string_view file) {
  return InvalidArgument("the ", format, " is truncated: it ends after ", file.size(), " bytes");
}

}  // namespace runnel::internal
