// The text of docs/ops.md.
#pragma once

#include "wrapper.h"

namespace runnel::internal {

std::string OpReference(const std::vector<Wrapper>& wrappers);

}  // namespace runnel::internal
