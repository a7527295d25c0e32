// Telling what a file is from its first bytes, so that one of the wrong kind can be named.
#pragma once

#include <string>

#include "absl/strings/string_view.h"

namespace runnel::internal {

// Enough of a file for the functions below. Empty for what is not a plain file, since a pipe can be
// read only once.
std::string HeadOf(const std::string& path);

// Whether it begins with no control characters but spaces. A binary graph has some.
bool LooksLikeText(absl::string_view bytes);

// "an HDF5 file" and the like, with advice; or nothing. A good graph may begin like some of these,
// so ask only about a file that could not be read.
std::string ForeignKind(absl::string_view head, absl::string_view path);
// How to make a SavedModel of the Keras model at `path`.
std::string KerasAdvice(absl::string_view path);

// For both the binary and the text form. Neither holds for a file that begins in an unusual way.
bool BeginsAsSavedModel(absl::string_view head);
bool BeginsAsGraphDef(absl::string_view head);
// Ask this first: a binary MetaGraphDef also passes for a GraphDef.
bool BeginsAsMetaGraph(absl::string_view head);

bool BeginsAsTfLite(absl::string_view head);

}  // namespace runnel::internal
