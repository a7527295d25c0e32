// TensorFlow's command-line flags: --name=value, and --name alone for true.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "runnel/compat/strings.h"

namespace tensorflow {

class Flag {
 public:
  // `target` holds the default. T is bool, int32, int64, float or string.
  template <typename T>
  Flag(const char* name, T* target, const std::string& usage)
      : name_(name),
        target_(target),
        help_(strings::StrCat("--", name, "=", *target, "\t", usage)) {}

 private:
  friend class Flags;

  std::string name_;
  std::variant<bool*, int32*, int64*, float*, std::string*> target_;
  std::string help_;
};

class Flags {
 public:
  // Takes the flags that it knows out of `argv`, up to a "--". False if a value does not parse, or
  // if the first argument left is --help.
  static bool Parse(int* argc, char** argv, const std::vector<Flag>& flags);
  static std::string Usage(const std::string& command, const std::vector<Flag>& flags);
};

}  // namespace tensorflow
