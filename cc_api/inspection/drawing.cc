#include "runnel/cc_api/inspection/drawing.h"

#include "runnel/base/errors.h"
#include "runnel/base/files/file.h"
#include "runnel/cc_api/inspection/dot_text.h"
#include "runnel/cc_api/inspection/graphviz.h"

namespace runnel {
namespace {

// The time that `dot` takes grows faster than the square of these.
constexpr size_t kMaxBoxesForSvg = 1500;
constexpr size_t kMaxArrowsForSvg = 2500;

enum class Format { kDot, kSvg };

absl::StatusOr<std::string> Draw(const Graph& graph, const DrawOptions& options, Format format) {
  return internal::Guarded([&]() -> absl::StatusOr<std::string> {
    if (options.depth.value_or(0) < 0) {
      return InvalidArgument("the depth must not be negative, got ", *options.depth);
    }
    RUNNEL_ASSIGN_OR_RETURN(internal::FlatGraph flat, internal::Flatten(graph, options));
    internal::TuckConstants(flat);
    const internal::Box root = internal::NestInScopes(flat);
    const internal::Picture picture = options.depth ? internal::OpenTo(*options.depth, root, flat)
                                                    : internal::OpenWhileReadable(root, flat);
    if (format == Format::kDot) return internal::DotText(picture, flat, options.profile);
    if (picture.boxes.size() > kMaxBoxesForSvg || picture.arrows.size() > kMaxArrowsForSvg) {
      return internal::Error(absl::StatusCode::kResourceExhausted, "at depth ", picture.depth,
                             " the picture has ", picture.boxes.size(), " boxes and ",
                             picture.arrows.size(), " arrows, and the limits for SVG are ",
                             kMaxBoxesForSvg, " and ", kMaxArrowsForSvg,
                             "; lower the depth, fetch less, or write a .dot file");
    }
    return internal::DotToSvg(internal::DotText(picture, flat, options.profile));
  });
}

}  // namespace

absl::StatusOr<std::string> GraphToDot(const Graph& graph, const DrawOptions& options) {
  return Draw(graph, options, Format::kDot);
}

absl::Status DrawGraph(const std::string& path, const Graph& graph, const DrawOptions& options) {
  const bool is_svg = HasExtension(path, ".svg");
  if (!is_svg && !HasExtension(path, ".dot")) {
    return InvalidArgument(path, ": a picture's name must end in .svg or .dot");
  }
  RUNNEL_ASSIGN_OR_RETURN(const std::string text,
                          Draw(graph, options, is_svg ? Format::kSvg : Format::kDot));
  return WriteFile(path, text);
}

}  // namespace runnel
