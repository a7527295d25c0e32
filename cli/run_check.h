// What `inspect --check` does.
#pragma once

#include <string>
#include <vector>

#include "runnel/cli/model_file.h"

namespace runnel::cli {

// Loads `stored`, runs its initialisers, and prepares a call of `fetches` with all their
// placeholders fed. An error says why that call could not run.
absl::Status CheckCanRun(const Arguments& arguments, const ModelFile& file,
                         internal::StoredModel stored, const std::vector<std::string>& fetches);

}  // namespace runnel::cli
