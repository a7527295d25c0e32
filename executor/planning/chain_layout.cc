#include "runnel/executor/planning/chain_layout.h"

#include <algorithm>

namespace runnel::internal {

ChainLayout::Lines ChainLayout::Needed(simd::IndexRange last) const {
  Lines needed;
  needed[layers.size() - 1] = last;
  for (size_t i = layers.size(); i-- > 0;) {
    const Layer& layer = layers[i];
    simd::IndexRange& own = needed[i];
    if (own.size() == 0) continue;
    if (const size_t granule = layer.form->granule; granule > 1) {
      own = {own.begin / granule * granule,
             std::min(layer.height, simd::CeilDiv(own.end, granule) * granule)};
    }
    for (size_t input = 0; input < layer.sources.size(); ++input) {
      if (layer.sources[input] == kOutside) continue;
      const simd::IndexRange read = layer.LinesRead(input, own);
      simd::IndexRange& all = needed[layer.sources[input]];
      if (read.size() == 0) continue;
      all = all.size() == 0
                ? read
                : simd::IndexRange{std::min(all.begin, read.begin), std::max(all.end, read.end)};
    }
  }
  return needed;
}

}  // namespace runnel::internal
