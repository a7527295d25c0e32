// The prefix beam search of CTC, for one sequence at a time. A *beam* is a string of labels, with
// the probability of all the alignments that spell it so far. The last class is the blank.
//
// It gives TensorFlow's very beams, which depend on the order of its steps and on their rounding.
// But it looks only at the labels that can still enter the set of beams, and keeps nothing of those
// that fail.
#pragma once

#include <cstdint>

#include "runnel/ops/sequences/best_few.h"

namespace runnel::internal {

using CtcLabels = CountedVector<int32_t>;

class BeamSearch {
 public:
  // Numbers are held as doubles, and rounded to float after each operation unless `is_double`.
  BeamSearch(int64_t classes, int64_t width, bool is_double);

  void Start();
  void Step(const void* logits);

  int64_t num_beams() const { return std::ssize(best_.entries()); }
  // Gives the best `count` beams, of which there must be so many, and their log probabilities.
  void Finish(int64_t count, bool merge_repeated, CtcLabels* paths, void* log_probabilities);

 private:
  static constexpr int64_t kNone = -1;

  // A node of the tree of all strings that have been beams at the start of a step.
  struct Prefix {
    int64_t parent;
    int32_t label;
    int64_t first_child = kNone;
    int64_t next_sibling = kNone;
    int64_t beam = kNone;
  };

  // The probabilities are logarithms. A beam whose total is -infinity is out of the set.
  struct Beam {
    double total;
    double ending_in_blank;
    double ending_in_label;
    int64_t parent;  // A prefix.
    int32_t label;
    int64_t prefix = kNone;
    // The rest holds for one step, and only for the beams that it began with.
    double old_total = 0;
    double old_blank = 0;
    int64_t first_child = kNone;  // Among those beams.
    int64_t next_sibling = kNone;
    int64_t dropped_at = kNone;  // The turn, of a beam and a label, that pushed it out.
  };

  double Rounded(double x) const { return is_double_ ? x : static_cast<float>(x); }
  double LogSum(double a, double b) const;
  bool Admits(double total);

  template <typename T>
  void Normalize(const T* logits);
  int64_t PrefixOf(const Beam& beam);
  void SortBeams();
  void Prolong(int64_t index);
  void Extend(int64_t index);

  int64_t classes_;
  bool is_double_;
  BestFew best_;  // Its ids are positions in beams_.
  CountedVector<BestFew::Entry> sorted_;
  CountedVector<Prefix> prefixes_;
  CountedVector<Beam> beams_;
  CountedVector<Beam> spare_beams_;

  // Of the present step.
  double blank_logit_ = 0;
  double normalizer_ = 0;
  CountedVector<double> log_probabilities_;
  CtcLabels hopeful_;                   // The labels that may still make a beam, in order.
  CountedVector<int64_t> child_beams_;  // By label, of the beam that is being extended.
};

}  // namespace runnel::internal
