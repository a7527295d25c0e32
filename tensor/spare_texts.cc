#include "runnel/tensor/spare_texts.h"

#include <iterator>
#include <mutex>
#include <new>
#include <utility>

#include "runnel/base/fork_gate.h"

namespace runnel::internal {

struct SpareTexts::Batch {
  static constexpr size_t kMaxStored = 256;

  static inline constinit Mutex mutex;
  static inline constinit Batch* stored[kMaxStored] = {};
  static inline constinit size_t num_stored = 0;

  size_t count = 0;
  std::string texts[256];
};

void SpareTexts::Take(size_t size, std::string& text) {
  if (batch_ == nullptr && !is_exhausted_) {
    const std::lock_guard lock(Batch::mutex);
    is_exhausted_ = Batch::num_stored == 0;
    if (!is_exhausted_) batch_ = std::exchange(Batch::stored[--Batch::num_stored], nullptr);
  }
  if (batch_ == nullptr) {
    text = std::string(kCapacity, '\0');
  } else {
    text = std::move(batch_->texts[--batch_->count]);
    if (batch_->count == 0) delete std::exchange(batch_, nullptr);
  }
  text.resize(size);
}

void SpareTexts::Keep(std::string& text) noexcept {
  if (batch_ == nullptr) batch_ = new (std::nothrow) Batch;
  if (batch_ == nullptr) return;
  batch_->texts[batch_->count++] = std::move(text);
  if (batch_->count == std::size(batch_->texts)) Deposit();
}

void SpareTexts::Deposit() noexcept {
  if (batch_ == nullptr) return;
  {
    const std::lock_guard lock(Batch::mutex);
    is_exhausted_ = Batch::num_stored == Batch::kMaxStored;
    if (!is_exhausted_) Batch::stored[Batch::num_stored++] = std::exchange(batch_, nullptr);
  }
  delete std::exchange(batch_, nullptr);
}

}  // namespace runnel::internal
