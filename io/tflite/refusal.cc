#include "runnel/io/tflite/refusal.h"

#include "runnel/base/memory_budget.h"

namespace runnel::internal::tflite {
namespace {

// Weights that are 99% zeros grow a hundredfold when they are made dense.
constexpr size_t kMaxGrowth = 256;
constexpr size_t kFreeBytes = 32 << 20;
// Asking whether there is room costs more than a small allocation does.
constexpr size_t kMinBytesToAskFor = 64 << 10;

}  // namespace

void Throw(absl::StatusCode code, std::initializer_list<TextPiece> pieces) {
  throw Refusal{MakeError(code, pieces)};
}

void Check(absl::Status status) {
  if (!status.ok()) throw Refusal{std::move(status)};
}

void CheckIndex(const char* what, int64_t index, size_t count) {
  if (index >= 0 && static_cast<size_t>(index) < count) return;
  Refuse("there is no ", what, " ", index, ": the count is ", count);
}

Allowance::Allowance(size_t file_bytes)
    : file_bytes_(file_bytes), left_(kFreeBytes + kMaxGrowth * file_bytes) {}

void Allowance::Spend(size_t count, size_t bytes_each) {
  size_t bytes = 0;
  if (__builtin_mul_overflow(count, bytes_each, &bytes) || bytes > left_) {
    Throw(absl::StatusCode::kResourceExhausted,
          {"a file of ", file_bytes_, " bytes may unfold to ", kMaxGrowth, " times its size and ",
           kFreeBytes >> 20, " MB more, but this one needs more than that"});
  }
  left_ -= bytes;
  if (bytes >= kMinBytesToAskFor) Check(CheckRoomFor("the model", bytes));
}

}  // namespace runnel::internal::tflite
