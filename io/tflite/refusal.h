// How the reader gives up on a file. Nearly every line of a translation can find a fault, so a
// fault is thrown, and ParseTfLite returns it as a Status.
#pragma once

#include <initializer_list>

#include "runnel/base/status.h"

namespace runnel::internal::tflite {

struct Refusal {
  absl::Status status;
};

[[noreturn, gnu::cold]] void Throw(absl::StatusCode code, std::initializer_list<TextPiece> pieces);

// The file breaks a rule of the format.
template <typename... Pieces>
[[noreturn]] void Refuse(const Pieces&... pieces) {
  Throw(absl::StatusCode::kInvalidArgument, {pieces...});
}

// The file may be sound, but needs something that Runnel lacks.
template <typename... Pieces>
[[noreturn]] void RefuseAsUnsupported(const Pieces&... pieces) {
  Throw(absl::StatusCode::kUnimplemented, {pieces...});
}

// Refuses with `status` unless it is OK.
void Check(absl::Status status);

// Refuses unless 0 <= index < count. `what` is a noun such as "tensor".
void CheckIndex(const char* what, int64_t index, size_t count);

// Bounds the work on a file by a multiple of its size. In a FlatBuffer any number of tables can
// point at one list, so a small file can describe a vast model.
class Allowance {
 public:
  explicit Allowance(size_t file_bytes);

  // Call it before making or reading `count` things of `bytes_each`. Refuses if the allowance, or
  // the memory, does not cover them.
  void Spend(size_t count, size_t bytes_each = 1);

 private:
  const size_t file_bytes_;
  size_t left_;
};

}  // namespace runnel::internal::tflite
