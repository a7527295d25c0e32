#include "runnel/compat/flags.h"

#include <algorithm>

namespace tensorflow {
namespace {

bool ParseValue(StringPiece text, bool* value) { return absl::SimpleAtob(text, value); }
bool ParseValue(StringPiece text, int32* value) { return absl::SimpleAtoi(text, value); }
bool ParseValue(StringPiece text, int64* value) { return absl::SimpleAtoi(text, value); }
bool ParseValue(StringPiece text, float* value) { return absl::SimpleAtof(text, value); }
bool ParseValue(StringPiece text, std::string* value) {
  *value = std::string(text);
  return true;
}

// A value that does not parse leaves the default.
template <typename T>
bool Assign(StringPiece text, T* target) {
  T value{};
  if (!ParseValue(text, &value)) return false;
  *target = value;
  return true;
}

}  // namespace

bool Flags::Parse(int* argc, char** argv, const std::vector<Flag>& flags) {
  bool parsed = true, past_flags = false;
  int kept = std::min(*argc, 1);
  for (int i = 1; i < *argc; ++i) {
    const StringPiece argument = argv[i];
    past_flags |= argument == "--";
    const size_t equals = argument.find('=');
    const bool has_value = equals != StringPiece::npos;
    const auto flag = std::ranges::find_if(flags, [&](const Flag& candidate) {
      return argument.substr(0, equals) == "--" + candidate.name_ &&
             (has_value || std::holds_alternative<bool*>(candidate.target_));
    });
    if (past_flags || flag == flags.end()) {
      argv[kept++] = argv[i];
      continue;
    }
    const StringPiece value = has_value ? argument.substr(equals + 1) : "true";
    parsed &= std::visit([&](auto* target) { return Assign(value, target); }, flag->target_);
  }
  if (kept < *argc) argv[kept] = nullptr;
  *argc = kept;
  return parsed && (kept < 2 || StringPiece(argv[1]) != "--help");
}

std::string Flags::Usage(const std::string& command, const std::vector<Flag>& flags) {
  std::string text = "usage: " + command + (flags.empty() ? "\n" : "\nFlags:\n");
  for (const Flag& flag : flags) text += "\t" + flag.help_ + "\n";
  return text;
}

}  // namespace tensorflow
