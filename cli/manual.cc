// The manual page.

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "runnel/cli/usage.h"

namespace runnel::cli {
namespace {

constexpr char kEnd[] = R"(.SH EXIT STATUS
0 for success, 1 for a refused model, input or run, and 2 for wrong usage.
Results go to standard output, and all else to standard error.
.SH EXAMPLES
.nf
runnel inspect model.pb
runnel run model.pb \-\-feed image=cat.npy \-\-fetch logits=logits.npy
runnel draw model.pb model.svg \-\-profile
.fi
.SH SEE ALSO
.BR dot (1)
)";

// The empty character in front keeps a line that begins with '.' from being a request.
std::string Roff(const std::string& text) {
  return (text.starts_with('.') ? R"(\&)" : "") +
         absl::StrReplaceAll(text, {{"\\", R"(\e)"}, {"-", R"(\-)"}, {"'", R"(\(aq)"}});
}

std::string Bold(const std::string& text) { return absl::StrCat("\\fB", Roff(text), "\\fR"); }
std::string Italic(const std::string& text) { return absl::StrCat("\\fI", Roff(text), "\\fR"); }

bool IsHelp(const Usage::Option& option) { return option.name == "--help"; }

std::string Synopsis(const Usage& program, const Usage& command) {
  std::string line = Bold(program.name + " " + command.name);
  bool has_options = false;
  for (const Usage::Option& option : command.options) {
    has_options |= !option.is_positional() && !IsHelp(option);
    if (!option.is_positional()) continue;
    absl::StrAppend(&line, " ",
                    option.is_required ? Italic(option.name) : "[" + Italic(option.name) + "]");
  }
  return has_options ? absl::StrCat(line, " [", Italic("OPTION"), "]...") : line;
}

std::string Entry(const Usage::Option& option) {
  return absl::StrCat(".TP\n", option.is_positional() ? Italic(option.name) : Bold(option.name),
                      option.value.empty() ? "" : " " + Italic(option.value), "\n",
                      Roff(option.help), option.is_repeatable ? ". May be repeated.\n" : ".\n");
}

}  // namespace

std::string ManualPage(const Usage& usage) {
  std::string page =
      absl::StrCat(".TH RUNNEL 1 \"\" Runnel \"User Commands\"\n.nh\n.ad l\n.SH NAME\n", usage.name,
                   " \\- ", Roff(usage.help), "\n.SH SYNOPSIS\n.nf\n");
  for (const Usage& command : usage.commands)
    absl::StrAppend(&page, Synopsis(usage, command), "\n");
  absl::StrAppend(&page, ".fi\n.SH COMMANDS\nEach takes ", Bold("--help"), ".\n");
  for (const Usage& command : usage.commands) {
    absl::StrAppend(&page, ".SS ", command.name, "\n", Roff(command.help), ".\n");
    for (const Usage::Option& option : command.options) {
      if (!IsHelp(option)) page += Entry(option);
    }
  }
  return page + kEnd;
}

}  // namespace runnel::cli
