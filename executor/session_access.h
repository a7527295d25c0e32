// What the library needs of a Session and users do not.
#pragma once

#include <memory>

#include "runnel/executor/session.h"

namespace runnel::internal {

class Runtime;

struct SessionAccess {
  // What holds the session's variables and tables. Null if the session has no graph.
  static std::shared_ptr<Runtime> runtime(const Session& session);
};

}  // namespace runnel::internal
