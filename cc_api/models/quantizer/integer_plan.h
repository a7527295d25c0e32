// Choosing the activations that become 8-bit.
#pragma once

#include <vector>

#include "runnel/base/hash_tables.h"
#include "runnel/graph/subgraph.h"

namespace runnel::internal::quantizer {

struct IntegerPlan {
  // A product or convolution with constant weights, which are its input 1.
  struct Layer {
    int input;                 // The one that holds the activations.
    Node* bias_add = nullptr;  // Its only reader, if that adds a constant bias.
  };
  struct Activation {
    Endpoint value;
    // Activations that are only moved or compared on the way from one to another share a scale.
    // This is the place of one of them in `activations`, and the same for them all.
    int group;
    // Whether a float node gives it. Other float nodes then go on reading it unrounded.
    bool is_entry;
  };

  const Activation* Find(const Endpoint& value) const {
    const auto found = places.find(value);
    return found == places.end() ? nullptr : &activations[found->second];
  }

  HashMap<const Node*, Layer> layers;
  // The nodes between layers that work on 8-bit inputs, such as additions, pooling and reshapes.
  HashSet<const Node*> links;
  std::vector<Activation> activations;
  HashMap<Endpoint, int> places;
};

// The inputs and outputs of layers become 8-bit. So do the results of links, where an unbroken
// chain of them leads from 8-bit values to a layer. The rest stays float, and so do the bodies of
// loops and branches.
IntegerPlan PlanIntegers(const Subgraph& subgraph);

// How many of its first inputs the node only moves or compares, so that it can do so on integers.
int MovedInputs(const Node& node);

}  // namespace runnel::internal::quantizer
