#include "runnel/compat/logging.h"

#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "absl/strings/numbers.h"

namespace tensorflow::compat_internal {
namespace {

int LevelFromEnvironment(const char* variable) {
  const char* text = std::getenv(variable);
  int level = 0;
  return text && absl::SimpleAtoi(text, &level) ? level : 0;
}

}  // namespace

int MaxVlogLevel() {
  static const int level = LevelFromEnvironment("TF_CPP_MAX_VLOG_LEVEL");
  return level;
}

LogMessage::LogMessage(const char* file, int line, int severity) : severity_(severity) {
  const std::string_view path = file;
  text_ << "IWEF"[severity] << ' ' << path.substr(path.rfind('/') + 1) << ':' << line << "] ";
}

LogMessage::~LogMessage() {
  static const int min_severity = LevelFromEnvironment("TF_CPP_MIN_LOG_LEVEL");
  if (severity_ >= min_severity) Print();
}

// In one write, so that the lines of several threads do not mix.
void LogMessage::Print() const {
  const std::string line = text_.str() + '\n';
  std::fwrite(line.data(), 1, line.size(), stderr);
}

FatalMessage::~FatalMessage() {
  Print();
  std::abort();
}

}  // namespace tensorflow::compat_internal
