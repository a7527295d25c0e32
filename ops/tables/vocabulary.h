// Text files with a line for each of a table's pairs.
#pragma once

#include "runnel/tensor/tensor.h"

namespace runnel::internal {

// Where a key or a value comes from: a column counted from 0, or one of these.
inline constexpr int64_t kLineNumber = -1;
inline constexpr int64_t kWholeLine = -2;

struct VocabularyField {
  int64_t source;
  DataType type;
};

struct VocabularyFormat {
  VocabularyField key, value;
  int64_t lines = -1;  // How many to take; -1 for all. The text must have that many.
  char delimiter = '\t';
  // Added to line numbers, which count from 0; and, as in TensorFlow, to int32 but not int64
  // fields.
  int64_t offset = 0;
  bool is_verbatim = false;  // Otherwise the text goes through TidyVocabulary first.
};

// Undoes what editors do to a file: it drops a byte-order mark and empty lines at the end, and in a
// text with no LF it makes each CR one. UTF-16 is refused. Tidying twice changes nothing more.
absl::StatusOr<std::string> TidyVocabulary(std::string text);

// A loader gives this attr to the nodes that read vocabularies. It is the path of the SavedModel's
// assets, with a slash at the end.
inline constexpr char kAssetsFolderAttr[] = "_assets_folder";

// Whether `path` lies in the folder of that attr, which is empty if absent. A model was trained on
// its own assets as TensorFlow reads them, so they are read verbatim.
inline bool IsOwnAsset(const std::string& path, const std::string& assets_folder) {
  return !assets_folder.empty() && path.starts_with(assets_folder);
}

// As in TensorFlow, a line ends at LF or at the end of the text, and one CR before that is dropped.
// All other bytes are data. An error gives the line, counted from 1.
absl::Status ParseVocabulary(std::string text, const VocabularyFormat& format, Tensor& keys,
                             Tensor& values);

}  // namespace runnel::internal
