// The text of cc_api/op_wrappers.h and cc_api/op_wrappers.cc.
#pragma once

#include "wrapper.h"

namespace runnel::internal {

std::string WrapperHeader(const std::vector<Wrapper>& wrappers);
std::string WrapperSource(const std::vector<Wrapper>& wrappers);

}  // namespace runnel::internal
