// What the user asked for. docs/command.md describes each option.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace runnel::cli {

enum ExitStatus { kSuccess = 0, kRefused = 1, kWrongUsage = 2 };

enum class Command {
  kRun,
  kBench,
  kProfile,
  kInspect,
  kConvert,
  kFreeze,
  kQuantize,
  kDraw,
  kOps,
  kRecords,
  kCompletion,
  kManual
};

// NAME=VALUE, or NAME alone.
struct Binding {
  std::string name;
  std::string value;
};

struct Arguments {
  Command command = Command::kRun;
  std::string model;
  std::string signature;
  std::vector<std::string> tags;
  std::vector<Binding> feeds;
  std::vector<Binding> fetches;
  std::vector<std::string> inits;
  std::vector<std::string> readable_folders;
  std::vector<std::string> writable_folders;
  size_t memory_limit = 0;  // In bytes; 0 for none.
  int threads = 0;
  bool no_optimize = false;
  std::string precision = "float32";
  std::optional<double> timeout_seconds;
  double seconds = 1;
  bool json = false;
  bool check = false;
  bool drop_unknown_fields = false;
  bool weights_only = false;
  int max_nodes = 20;
  int64_t head = 3;         // How many records to print.
  std::string compression;  // Of a record file; empty to go by its name.
  std::optional<int> depth;
  bool profile = false;
  std::string shell;
  std::string op;
  std::string out;  // The file that the command writes.
};

// Gives an exit status once it has printed help, or what is wrong.
std::variant<Arguments, ExitStatus> ParseCommandLine(int argc, const char* const* argv);

}  // namespace runnel::cli
