#pragma once

#include <string>

#include "runnel/cc_api/inspection/picture.h"

namespace runnel::internal {

// Whatever bytes a name has, it stays text. `profile` may be null.
std::string DotText(const Picture& picture, const FlatGraph& flat, const Profile* profile);

}  // namespace runnel::internal
