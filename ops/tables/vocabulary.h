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
};

// Lines end in LF or CRLF, or in a text with no LF in CR. A byte-order mark, other carriage returns
// and empty lines at the end are left out; spaces are data. An error gives the line, counted
// from 1.
absl::Status ParseVocabulary(std::string text, const VocabularyFormat& format, Tensor& keys,
                             Tensor& values);

}  // namespace runnel::internal
