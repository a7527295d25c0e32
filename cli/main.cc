#include <csignal>
#include <iostream>
#include <optional>

#include "oneapi/tbb/global_control.h"
#include "runnel/base/errors.h"
#include "runnel/base/status.h"
#include "runnel/cli/commands.h"
#include "runnel/cli/output_files.h"
#include "runnel/cli/usage.h"

namespace runnel::cli {
namespace {

absl::Status Dispatch(const Arguments& arguments) {
  switch (arguments.command) {
    case Command::kRun:
      return RunOnce(arguments);
    case Command::kBench:
      return Bench(arguments);
    case Command::kProfile:
      return ShowProfile(arguments);
    case Command::kInspect:
      return Inspect(arguments);
    case Command::kConvert:
      return Convert(arguments);
    case Command::kFreeze:
      return Freeze(arguments);
    case Command::kQuantize:
      return Quantize(arguments);
    case Command::kDraw:
      return Draw(arguments);
    case Command::kOps:
      return ShowOps(arguments);
    case Command::kRecords:
      return ShowRecords(arguments);
    case Command::kCompletion:
      std::cout << Completion(arguments.shell, DescribeUsage());
      return absl::OkStatus();
    case Command::kManual:
      std::cout << ManualPage(DescribeUsage());
      return absl::OkStatus();
  }
  return absl::InternalError("unknown command");
}

absl::Status Execute(const Arguments& arguments) {
  return internal::Guarded([&]() -> absl::Status {
    RUNNEL_RETURN_IF_ERROR(CheckOutputFiles(arguments));
    // oneTBB's own limit is the number of cores, and the library stays within it.
    std::optional<tbb::global_control> limit;
    if (arguments.threads > 1)
      limit.emplace(tbb::global_control::max_allowed_parallelism, arguments.threads);
    absl::Status status = Dispatch(arguments);
    if (!std::cout.flush()) status.Update(absl::DataLossError("cannot write to standard output"));
    return status;
  });
}

}  // namespace
}  // namespace runnel::cli

int main(int argc, char** argv) {
  namespace cli = runnel::cli;
  // A write past the limit on file size then fails like any other, and is cleaned up.
  std::signal(SIGXFSZ, SIG_IGN);
  const auto parsed = cli::ParseCommandLine(argc, argv);
  if (const auto* status = std::get_if<cli::ExitStatus>(&parsed)) return *status;
  const absl::Status status = cli::Execute(std::get<cli::Arguments>(parsed));
  if (status.ok()) return cli::kSuccess;
  std::cerr << "runnel: " << status.message() << '\n';
  return cli::kRefused;
}
