// The commands and their options as plain data, and the texts that are made from that.
#pragma once

#include <string>
#include <vector>

namespace runnel::cli {

struct Usage {
  struct Option {
    std::string name;   // "--feed", or "MODEL" for a positional argument.
    std::string value;  // "NAME=VALUE"; empty for a flag or a positional argument.
    std::string help;
    std::vector<std::string> choices;  // If only these values are allowed.
    bool is_required = false;
    bool is_repeatable = false;

    bool is_positional() const { return !name.starts_with('-'); }
    bool takes_path() const {
      return value.find("FILE") != std::string::npos || value == "FOLDER" || value == "NAME=VALUE";
    }
  };

  std::string name;
  std::string help;
  std::vector<Option> options;
  std::vector<Usage> commands;
};

// Read from the definitions by which the command line is parsed.
Usage DescribeUsage();

// A script for "bash", "zsh" or "fish".
std::string Completion(const std::string& shell, const Usage& usage);
// In roff, for section 1.
std::string ManualPage(const Usage& usage);

}  // namespace runnel::cli
