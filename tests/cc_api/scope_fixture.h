#pragma once

#include "runnel/cc_api/runnel.h"
#include "runnel/testing/testing.h"

namespace runnel::test {

inline Scope Fresh() { return Scope::NewRootScope(); }

// "file:line: " of the call, as errors begin.
inline std::string Here(std::source_location where = std::source_location::current()) {
  return internal::Text(where.file_name(), ":", where.line(), ": ");
}

class ScopeFixture : public ::testing::Test {
 protected:
  absl::StatusOr<Tensor> Evaluate(const Output& output, const ClientSession::FeedType& feeds = {}) {
    std::vector<Tensor> outputs;
    RUNNEL_RETURN_IF_ERROR(ClientSession(root).Run(feeds, {output}, &outputs));
    return outputs.at(0);
  }

  const Scope root = Fresh();
};

}  // namespace runnel::test
