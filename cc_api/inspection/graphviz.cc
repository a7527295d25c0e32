#include "runnel/cc_api/inspection/graphviz.h"

#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "runnel/base/errors.h"
#include "runnel/base/files/descriptor.h"
#include "runnel/graph/inference/contents.h"

namespace runnel::internal {
namespace {

constexpr char kProgram[] = "Graphviz's dot";
constexpr size_t kMaxComplaintBytes = 400;

// One of the child's standard streams. Unlike a pipe, it cannot fill up or raise SIGPIPE.
class MemoryFile {
 public:
  int descriptor() const { return file_.get(); }

  bool Fill(absl::string_view bytes) const {
    return pwrite(file_.get(), bytes.data(), bytes.size(), 0) == std::ssize(bytes);
  }

  std::string Contents() const {
    std::string bytes(std::max<off_t>(lseek(file_.get(), 0, SEEK_END), 0), '\0');
    bytes.resize(std::max<ssize_t>(file_.ReadAt(0, bytes.data(), bytes.size()), 0));
    return bytes;
  }

 private:
  Descriptor file_{memfd_create("dot", MFD_CLOEXEC)};
};

absl::StatusOr<pid_t> Start(const MemoryFile (&streams)[3]) {
  posix_spawn_file_actions_t actions;
  int error = posix_spawn_file_actions_init(&actions);
  if (error != 0) return SystemError(kProgram, "start", error);
  for (int i = 0; i < 3 && error == 0; ++i) {
    error = posix_spawn_file_actions_adddup2(&actions, streams[i].descriptor(), i);
  }
  char name[] = "dot", format[] = "-Tsvg";
  char* const words[] = {name, format, nullptr};
  pid_t child = 0;
  if (error == 0) error = posix_spawnp(&child, name, &actions, nullptr, words, environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error == 0) return child;
  if (error != ENOENT) return SystemError(kProgram, "start", error);
  return Error(absl::StatusCode::kFailedPrecondition, "SVG needs ", kProgram,
               ", which is not on the PATH; install the package graphviz, or write a .dot file");
}

}  // namespace

absl::StatusOr<std::string> DotToSvg(absl::string_view dot, std::chrono::seconds patience) {
  const MemoryFile streams[3];
  for (const MemoryFile& stream : streams) {
    if (stream.descriptor() < 0) return SystemError(kProgram, "start");
  }
  if (!streams[STDIN_FILENO].Fill(dot)) return SystemError(kProgram, "start");
  RUNNEL_ASSIGN_OR_RETURN(const pid_t child, Start(streams));

  const auto deadline = std::chrono::steady_clock::now() + patience;
  int status = 0;  // It stays 0 in a program that ignores SIGCHLD. The output then tells.
  while (waitpid(child, &status, WNOHANG) == 0) {
    if (std::chrono::steady_clock::now() > deadline) {
      kill(child, SIGKILL);
      while (waitpid(child, nullptr, 0) < 0 && errno == EINTR) {
      }
      return Error(absl::StatusCode::kDeadlineExceeded, kProgram, " found no layout in ",
                   patience.count(), " s; lower the depth, fetch less, or write a .dot file");
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  std::string svg = streams[STDOUT_FILENO].Contents();
  if (status == 0 && absl::EndsWith(absl::StripAsciiWhitespace(svg), "</svg>")) return svg;
  const std::string complaint = streams[STDERR_FILENO].Contents().substr(0, kMaxComplaintBytes);
  return Error(absl::StatusCode::kInternal, kProgram, " failed", complaint.empty() ? "" : ": ",
               absl::StripAsciiWhitespace(complaint));
}

}  // namespace runnel::internal
