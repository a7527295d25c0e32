// Scripts that complete the command's words in three shells.

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "runnel/cli/usage.h"

namespace runnel::cli {
namespace {

// With no words to offer, `-o default` has bash offer files. It splits NAME=FILE at the '='.
constexpr char kBashScript[] = R"(# Completion of runnel for bash.
_runnel() {
  local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} offers=
  if ((COMP_CWORD == 1)); then
    offers='%s --help'
  else
    case ${COMP_WORDS[1]} in
%s    esac
  fi
  mapfile -t COMPREPLY < <(compgen -W "$offers" -- "$word")
}
complete -o default -F _runnel runnel
)";

constexpr char kZshScript[] = R"(#compdef runnel
_runnel() {
  if ((CURRENT == 2)); then
    local -a offers=(%s
    )
    _describe command offers
    return
  fi
  shift words
  ((CURRENT--))
  case $words[1] in
%s  esac
}
if [[ $funcstack[1] == _runnel ]]; then _runnel "$@"; else compdef _runnel runnel; fi
)";

std::string ZshQuoted(const std::string& text) {
  return absl::StrCat("'", absl::StrReplaceAll(text, {{"'", R"('\'')"}}), "'");
}

std::string FishQuoted(const std::string& text) {
  return absl::StrCat("'", absl::StrReplaceAll(text, {{"'", R"(\')"}, {"\\", R"(\\)"}}), "'");
}

std::string Choices(const Usage::Option& option) { return absl::StrJoin(option.choices, " "); }

std::string ZshSpec(const Usage::Option& option) {
  std::string action = " ";
  if (option.is_positional() || option.takes_path()) action = R"({compset -P "*="; _files})";
  if (!option.choices.empty()) action = "(" + Choices(option) + ")";
  if (option.is_positional()) return absl::StrCat(":", option.name, ":", action);
  const std::string help = absl::StrReplaceAll(option.help, {{"[", R"(\[)"}, {"]", R"(\])"}});
  return absl::StrCat(option.is_repeatable ? "*" : "", option.name, "[", help, "]",
                      option.value.empty() ? "" : absl::StrCat(":", option.value, ":", action));
}

std::string BashCompletion(const Usage& usage) {
  std::vector<std::string> names;
  std::string cases;
  for (const Usage& command : usage.commands) {
    names.push_back(command.name);
    std::vector<std::string> flags;
    std::string values, positional;
    for (const Usage::Option& option : command.options) {
      if (option.is_positional()) {
        positional += Choices(option);
        continue;
      }
      flags.push_back(option.name);
      if (option.value.empty() || (option.takes_path() && option.choices.empty())) continue;
      absl::StrAppend(&values, "          ", option.name, "\\ *) ",
                      option.choices.empty() ? "compopt +o default 2>/dev/null"
                                             : "offers='" + Choices(option) + "'",
                      " ;;\n");
    }
    absl::StrAppend(&cases, "      ", command.name, ")\n        case \"$before $word\" in\n",
                    values, "          *\\ -*) offers='", absl::StrJoin(flags, " "), "' ;;\n",
                    positional.empty() ? "" : "          *) offers='" + positional + "' ;;\n",
                    "        esac ;;\n");
  }
  return absl::StrFormat(kBashScript, absl::StrJoin(names, " "), cases);
}

std::string ZshCompletion(const Usage& usage) {
  std::string names, cases;
  for (const Usage& command : usage.commands) {
    absl::StrAppend(&names, "\n      ", ZshQuoted(command.name + ":" + command.help));
    absl::StrAppend(&cases, "    ", command.name, ") _arguments");
    for (const Usage::Option& option : command.options) {
      absl::StrAppend(&cases, " \\\n      ", ZshQuoted(ZshSpec(option)));
    }
    cases += " ;;\n";
  }
  return absl::StrFormat(kZshScript, names, cases);
}

std::string FishCompletion(const Usage& usage) {
  std::string script = "# Completion of runnel for fish.\n";
  for (const Usage& command : usage.commands) {
    absl::StrAppend(&script, "complete -c runnel -n __fish_use_subcommand -f -a ", command.name,
                    " -d ", FishQuoted(command.help), "\n");
    for (const Usage::Option& option : command.options) {
      if (option.is_positional() && option.choices.empty()) continue;
      absl::StrAppend(&script, "complete -c runnel -n '__fish_seen_subcommand_from ", command.name,
                      "' ", option.is_positional() ? "-f" : "-l " + option.name.substr(2));
      if (!option.value.empty()) script += option.takes_path() ? " -r" : " -x";
      if (!option.choices.empty()) absl::StrAppend(&script, " -a ", FishQuoted(Choices(option)));
      absl::StrAppend(&script, " -d ", FishQuoted(option.help), "\n");
    }
  }
  return script;
}

}  // namespace

std::string Completion(const std::string& shell, const Usage& usage) {
  if (shell == "zsh") return ZshCompletion(usage);
  return shell == "fish" ? FishCompletion(usage) : BashCompletion(usage);
}

}  // namespace runnel::cli
