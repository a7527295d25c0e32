// Drives the built command as a user's shell would.
#pragma once

#include <sys/wait.h>

#include "absl/strings/str_format.h"
#include "runnel/base/errors.h"
#include "runnel/tests/io/scratch_folder.h"

namespace runnel::test {

inline std::string Input(absl::string_view name, absl::string_view type,
                         absl::string_view shape = "unknown_rank: true") {
  return absl::StrFormat(R"(node { name: "%s" op: "Placeholder"
    attr { key: "dtype" value { type: %s } } attr { key: "shape" value { shape { %s } } } })",
                         name, type, shape);
}

inline std::string Op(absl::string_view name, absl::string_view op, absl::string_view inputs) {
  return absl::StrFormat(
      R"(node { name: "%s" op: "%s" input: [%s] attr { key: "T" value { type: DT_FLOAT } } })",
      name, op, inputs);
}

// y = x * [1, 10].
inline const std::string kScale = Input("x", "DT_FLOAT", "dim { size: -1 } dim { size: 2 }") + R"(
  node { name: "w" op: "Const" attr { key: "dtype" value { type: DT_FLOAT } }
    attr { key: "value" value { tensor {
      dtype: DT_FLOAT tensor_shape { dim { size: 2 } } float_val: [1, 10] } } } })" +
                                  Op("y", "Mul", "'x', 'w'");

class Command : public InScratchFolder {
 protected:
  Command() { Put("m.pbtxt", kScale); }

  // What a success prints, which is all on standard output.
  std::string Output(const std::string& words) {
    EXPECT_EQ(Execute(words), 0) << words;
    EXPECT_EQ(Get("err"), "") << words;
    return Get("out");
  }

  // What a failure prints, which is all on standard error.
  std::string Error(const std::string& words, int status = 1) {
    EXPECT_EQ(Execute(words), status) << words;
    EXPECT_EQ(Get("out"), "") << words;
    return Get("err");
  }

  // A command that feeds `value` to an input of `type`, and prints it.
  std::string Echo(const std::string& type, const std::string& value) {
    Put("echo.pbtxt", Input("x", type));
    return "run echo.pbtxt --feed 'x=" + value + "'";
  }

 private:
  int Execute(const std::string& words) const {
    const std::string line = "'" + (start_ / "cli/runnel").string() + "' >out 2>err " + words;
    const int status = std::system(line.c_str());
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  }
};

class CommandOnSavedModel : public Command {
 protected:
  CommandOnSavedModel() {
    std::filesystem::copy(start_ / "tests/conformance/models/tables/saved_model", "m",
                          std::filesystem::copy_options::recursive);
  }

  const std::string feed_ = R"( --feed 'words=["fig", "plum"]')";
};

}  // namespace runnel::test
