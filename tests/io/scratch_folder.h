#pragma once

#include <cstdlib>
#include <filesystem>
#include <set>
#include <string>

#include "runnel/base/files/file.h"
#include "runnel/testing/expect_status.h"

namespace runnel::test {

// A fixture whose tests run with a new, empty folder as the current one.
class InScratchFolder : public testing::Test {
 protected:
  InScratchFolder() {
    EXPECT_NE(mkdtemp(folder_.data()), nullptr);
    std::filesystem::current_path(folder_);
  }
  ~InScratchFolder() override {
    std::filesystem::current_path(start_);
    std::filesystem::remove_all(folder_);
  }

  static void Put(const std::string& name, absl::string_view bytes) {
    RUNNEL_ASSERT_OK(WriteFile(name, bytes));
  }
  static std::string Get(const std::string& name) { return ReadFile(name).value_or("<absent>"); }

  static std::set<std::string> Listing() {
    std::set<std::string> names;
    for (const auto& entry : std::filesystem::directory_iterator(".")) {
      names.insert(entry.path().filename());
    }
    return names;
  }

  const std::filesystem::path start_ = std::filesystem::current_path();

 private:
  std::string folder_ = std::filesystem::absolute(testing::TempDir()) / "runnel-XXXXXX";
};

}  // namespace runnel::test
