#include "runnel/ops/sequences/beam_search.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "runnel/base/watched_algorithms.h"

namespace runnel::internal {
namespace {

constexpr double kNever = -std::numeric_limits<double>::infinity();
constexpr double kBeamNanoseconds = 40;

}  // namespace

BeamSearch::BeamSearch(int64_t classes, int64_t width, bool is_double)
    : classes_(classes),
      is_double_(is_double),
      best_(width),
      log_probabilities_(WatchedZeros<CountedVector<double>>(classes)),
      child_beams_(WatchedZeros<CountedVector<int64_t>>(classes)) {
  WatchedFill(child_beams_.data(), classes, kNone);
  hopeful_.reserve(classes);
}

void BeamSearch::Start() {
  best_.Drain(sorted_);
  prefixes_.assign(1, {.parent = kNone, .label = kNone});
  beams_.assign(1, {0, 0, kNever, kNone, kNone, 0});
  best_.Offer({0, 0});
}

// The smaller term's share is computed in float, whatever the type.
double BeamSearch::LogSum(double a, double b) const {
  if (a == kNever) return b;
  if (b == kNever) return a;
  if (!(a > b)) std::swap(a, b);
  // Below this, the share is less than half a unit in the last place of a float of 1 or more.
  constexpr double kLostInFloat = -18;
  if (!is_double_ && b - a < kLostInFloat && a <= -1) return a;
  return Rounded(a + std::log1p(std::exp(static_cast<float>(b - a))));
}

bool BeamSearch::Admits(double total) {
  return total > kNever && (!best_.is_full() || total > best_.Worst().score);
}

template <typename T>
void BeamSearch::Normalize(const T* logits) {
  T max = logits[0], sum = 0;
  for (const int64_t i : Watched(classes_)) max = std::max(max, logits[i]);
  for (const int64_t i : Watched(classes_)) sum += std::exp(logits[i] - max);
  const T normalizer = max + std::log(sum);
  normalizer_ = normalizer;
  blank_logit_ = logits[classes_ - 1];
  hopeful_.clear();
  for (const int64_t i : Watched(classes_ - 1)) {
    log_probabilities_[i] = logits[i] - normalizer;
    hopeful_.push_back(static_cast<int32_t>(i));
  }
}

// A string that comes back must be the node that it was, since its extensions may still be beams.
int64_t BeamSearch::PrefixOf(const Beam& beam) {
  if (beam.prefix != kNone) return beam.prefix;
  const int64_t first = prefixes_[beam.parent].first_child;
  for (int64_t child = first; child != kNone; child = prefixes_[child].next_sibling) {
    if (prefixes_[child].label == beam.label) return child;
    NoteWork(kStepNanoseconds);
  }
  WatchedPushBack(prefixes_, {.parent = beam.parent, .label = beam.label, .next_sibling = first});
  return prefixes_[beam.parent].first_child = std::ssize(prefixes_) - 1;
}

// Leaves in beams_ only those of the set, with the best first.
void BeamSearch::SortBeams() {
  best_.Drain(sorted_);
  beams_.swap(spare_beams_);
  beams_.clear();
  for (const int64_t i : Watched(std::ssize(sorted_), kBeamNanoseconds)) {
    const Beam& old = spare_beams_[sorted_[i].id];
    const int64_t prefix = PrefixOf(old);
    prefixes_[prefix].beam = i;
    WatchedPushBack(beams_, {old.total, old.ending_in_blank, old.ending_in_label, old.parent,
                             old.label, prefix, old.total, old.ending_in_blank});
  }
}

// The beam's string stays the same: by a blank, by its last label again, or by that label after its
// parent.
void BeamSearch::Prolong(int64_t index) {
  Beam& beam = beams_[index];
  if (beam.parent != kNone) {
    if (const int64_t at = prefixes_[beam.parent].beam; at != kNone) {
      Beam& parent = beams_[at];
      beam.next_sibling = std::exchange(parent.first_child, index);
      if (parent.total != kNever) {
        beam.ending_in_label = LogSum(
            beam.ending_in_label, beam.label == parent.label ? parent.old_blank : parent.old_total);
      }
    }
    beam.ending_in_label = Rounded(beam.ending_in_label + log_probabilities_[beam.label]);
  }
  beam.ending_in_blank = Rounded(Rounded(beam.old_total + blank_logit_) - normalizer_);
  beam.total = LogSum(beam.ending_in_blank, beam.ending_in_label);
  best_.Offer({beam.total, index});
}

// Offers the beam's string with each label added. Later beams are worse and the set only gets
// better, so a label that is too unlikely here has no hope for the rest of the step.
void BeamSearch::Extend(int64_t index) {
  const Beam beam = beams_[index];
  for (int64_t i = beam.first_child; i != kNone; i = beams_[i].next_sibling) {
    child_beams_[beams_[i].label] = i;
  }
  size_t kept = 0;
  for (const int64_t i : Watched(std::ssize(hopeful_))) {
    const int32_t label = hopeful_[i];
    const int64_t child = child_beams_[label];
    const bool is_in_set = child != kNone && beams_[child].total != kNever;
    double total = Rounded(log_probabilities_[label] + beam.old_total);
    if (!is_in_set && !Admits(total)) continue;
    hopeful_[kept++] = label;
    if (label == beam.label) total = Rounded(log_probabilities_[label] + beam.old_blank);
    if (is_in_set || !Admits(total)) continue;

    const int64_t id = child == kNone ? std::ssize(beams_) : child;
    if (child == kNone) WatchedPushBack(beams_, {.parent = beam.prefix, .label = label});
    if (best_.is_full()) {
      Beam& worst = beams_[best_.Worst().id];
      worst.total = kNever;
      worst.dropped_at = index * classes_ + label;
      best_.ReplaceWorst({total, id});
    } else {
      best_.Offer({total, id});
    }
    beams_[id].total = beams_[id].ending_in_label = total;
    beams_[id].ending_in_blank = kNever;
    NoteWork(kBeamNanoseconds);
  }
  hopeful_.resize(kept);
  for (int64_t i = beam.first_child; i != kNone; i = beams_[i].next_sibling) {
    Beam& child = beams_[i];
    child_beams_[child.label] = kNone;
    // A child that was out of the set at its label's turn, and stayed out, is not extended.
    if (child.total == kNever && child.dropped_at < index * classes_ + child.label) {
      child.old_total = kNever;
    }
  }
}

void BeamSearch::Step(const void* logits) {
  is_double_ ? Normalize(static_cast<const double*>(logits))
             : Normalize(static_cast<const float*>(logits));
  SortBeams();
  const int64_t count = std::ssize(beams_);
  for (const int64_t i : Watched(count, kBeamNanoseconds)) Prolong(i);
  for (const int64_t i : Watched(count)) {
    if (hopeful_.empty()) break;
    if (Admits(beams_[i].old_total)) Extend(i);
  }
  for (const int64_t i : Watched(count)) prefixes_[beams_[i].prefix].beam = kNone;
}

void BeamSearch::Finish(int64_t count, bool merge_repeated, CtcLabels* paths,
                        void* log_probabilities) {
  BestFew top(count);
  for (const int64_t i : Watched(num_beams(), kBeamNanoseconds)) top.Offer(best_.entries()[i]);
  top.Drain(sorted_);
  for (const int64_t i : Watched(count)) {
    const Beam& beam = beams_[sorted_[i].id];
    if (is_double_) {
      static_cast<double*>(log_probabilities)[i] = beam.total;
    } else {
      static_cast<float*>(log_probabilities)[i] = static_cast<float>(beam.total);
    }
    CtcLabels& path = paths[i];
    for (Prefix at{beam.parent, beam.label}; at.parent != kNone; at = prefixes_[at.parent]) {
      if (!merge_repeated || path.empty() || path.back() != at.label)
        WatchedPushBack(path, at.label);
      NoteWork(kStepNanoseconds);
    }
    std::ranges::reverse(path);
  }
}

}  // namespace runnel::internal
