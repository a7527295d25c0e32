#pragma once

#include <cstdint>

namespace runnel::internal {

// Draws classes with the probabilities that a row of logits gives them. A logit that is not finite
// has no weight. It works in ThreadScratch, so a thread may have only one at a time.
class ClassSampler {
 public:
  explicit ClassSampler(int64_t classes);

  // T is float or double.
  template <typename T>
  void SetLogits(const T* logits);

  // The class that lies `uniform`, in [0, 1), of the way through the total weight. The number of
  // classes if none has any.
  int64_t Draw(double uniform);

 private:
  int64_t classes_;
  int64_t groups_;
  // Each class's weight or, once its group is summed, the running sum within that group.
  double* weights_;
  double* ends_;  // The running sum at the end of each group.
  bool* is_summed_;
};

}  // namespace runnel::internal
