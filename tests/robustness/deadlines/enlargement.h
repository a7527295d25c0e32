// Making a small example of any op large, without knowing what the op's inputs mean.
#pragma once

#include <string>
#include <vector>

#include "runnel/tests/robustness/trial.h"

namespace runnel::robustness {

struct Enlargement {
  enum Reach {
    kAlone,              // One dimension of `tensor`.
    kSameAxis,           // That dimension of every tensor, where it has the same size.
    kSameSize,           // Every dimension of that size.
    kSizeAndParameters,  // And every element of a parameter that holds that size.
    kParameter,          // Only the elements of the parameter `tensor` that hold `size`.
    kText,               // The length of each string of `tensor`.
  };
  // What a tensor of integers holds afterwards.
  enum Integers {
    kShuffled,  // Distinct, from 0 up.
    kRising,    // The same, in order.
    kRepeated,  // Its own elements, each many times in a row.
  };

  std::string tensor;
  int axis = 0;
  int64_t size = 0;
  Reach reach = kAlone;
  Integers integers = kShuffled;
};

// Each list aims at one dimension or parameter, in ways of which an op accepts few.
std::vector<std::vector<Enlargement>> Enlargements(const Trial& trial);

// The trial with its largest tensor at about `elements`. The tensors that grew are fed.
Trial Enlarged(Trial trial, const Enlargement& enlargement, int64_t elements);

}  // namespace runnel::robustness
