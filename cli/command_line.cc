#include "runnel/cli/command_line.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <charconv>
#include <cmath>
#include <functional>
#include <iostream>
#include <limits>

#include "runnel/cli/usage.h"

namespace runnel::cli {
namespace {

constexpr char kSummary[] = "Runs, times, inspects and draws TensorFlow graphs.";
constexpr int kMaxThreads = 1024;
constexpr double kMaxSeconds = 1e9;  // Keeps a count of nanoseconds within 64 bits.

// Adds an option that may be repeated, with one value each time.
void AddRepeated(CLI::App& command, const std::string& flag, const std::string& form,
                 const std::string& help, std::function<void(const std::string&)> take) {
  const auto take_all = [take = std::move(take)](const CLI::results_t& values) {
    for (const std::string& value : values) take(value);
    return true;
  };
  command.add_option(flag, CLI::callback_t(take_all), help)->type_name(form)->take_all();
}

void AddBindings(CLI::App& command, const std::string& flag, const std::string& form,
                 const std::string& help, std::vector<Binding>& bindings) {
  AddRepeated(command, flag, form, help, [=, &bindings](const std::string& text) {
    const size_t equals = text.find('=');
    const bool has_value = equals != std::string::npos;
    const bool fits = has_value ? equals + 1 < text.size() && form != "NAME" : form != "NAME=VALUE";
    if (text.empty() || equals == 0 || !fits) {
      throw CLI::ValidationError(flag + " takes " + form + ", got \"" + text + "\"");
    }
    bindings.push_back({text.substr(0, equals), has_value ? text.substr(equals + 1) : ""});
  });
}

void AddSeconds(CLI::App& command, const std::string& flag, const std::string& help,
                std::function<void(double)> take) {
  const auto check_and_take = [=](double seconds) {
    if (!(seconds >= 0 && seconds <= kMaxSeconds)) {
      throw CLI::ValidationError(flag + " takes a number of seconds from 0 to 1e9");
    }
    take(seconds);
  };
  command.add_option_function<double>(flag, check_and_take, help)->type_name("SECONDS");
}

// "512M", "1.5GiB" or "4096". A unit is a power of 1,024, in either letter case.
size_t ParseMemoryLimit(const std::string& text) {
  double number = 0;
  const char* const end = text.data() + text.size();
  const std::string unit =
      CLI::detail::to_lower({std::from_chars(text.data(), end, number).ptr, end});
  int shift = 0;
  for (const std::string prefix : {"", "k", "m", "g", "t"}) {
    const double bytes = std::ldexp(number, shift);
    const bool is_unit =
        unit == prefix || unit == prefix + "b" || (shift > 0 && unit == prefix + "ib");
    if (is_unit && bytes >= 1 && bytes < 0x1p63) return static_cast<size_t>(bytes);
    shift += 10;
  }
  throw CLI::ValidationError("--memory-limit takes a size such as 512M or 2G, got \"" + text +
                             "\"");
}

void AddModel(CLI::App& command, Arguments& arguments) {
  command
      .add_option("MODEL", arguments.model,
                  "A SavedModel's folder or file, a .meta or .tflite file, or a GraphDef")
      ->required();
  command
      .add_option("--signature", arguments.signature,
                  "Or a SavedModel's function; by default serving_default, or the only one")
      ->type_name("KEY");
  AddRepeated(command, "--tag", "TAG", "Of a SavedModel with several graphs; by default serve",
              [&](const std::string& tag) { arguments.tags.push_back(tag); });
}

void AddLoadOptions(CLI::App& command, Arguments& arguments) {
  AddRepeated(command, "--init", "NODE", "Run this node first, with the same feeds",
              [&](const std::string& node) { arguments.inits.push_back(node); });
  AddRepeated(command, "--allow-read", "FOLDER", "Let the graph read the files in this folder",
              [&](const std::string& folder) { arguments.readable_folders.push_back(folder); });
  AddRepeated(command, "--allow-write", "FOLDER", "Let the graph read and write in this folder",
              [&](const std::string& folder) { arguments.writable_folders.push_back(folder); });
  command
      .add_option_function<std::string>(
          "--memory-limit",
          [&](const std::string& size) { arguments.memory_limit = ParseMemoryLimit(size); },
          "Refuse a run whose tensors need more than this, such as 512M or 2G")
      ->type_name("SIZE");
}

void AddFeeds(CLI::App& command, Arguments& arguments) {
  AddBindings(command, "--feed", "NAME=VALUE",
              "A .npy file, a .pb TensorProto, a .tfrecord[.gz] file, JSON such as [[1,2]], "
              "@FILE for a file's bytes, or random:2x3 for made-up values",
              arguments.feeds);
}

void AddRunOptions(CLI::App& command, Arguments& arguments) {
  AddModel(command, arguments);
  AddFeeds(command, arguments);
  AddBindings(command, "--fetch", "NAME[=FILE]",
              "Print a tensor, or write it as .npy or .pb; by default the model's outputs",
              arguments.fetches);
  AddLoadOptions(command, arguments);
  command
      .add_option("--threads", arguments.threads, "The most threads that compute; by default all")
      ->check(CLI::Range(1, kMaxThreads).description(""))
      ->type_name("N");
  command.add_flag("--no-optimize", arguments.no_optimize, "Run the graph as it is written");
  command
      .add_option("--precision", arguments.precision,
                  "With bfloat16, float32 products and convolutions may round their operands")
      ->check(CLI::IsMember({"float32", "bfloat16"}).description(""))
      ->type_name("float32|bfloat16");
  AddSeconds(command, "--timeout", "End a run with an error after this long",
             [&](double seconds) { arguments.timeout_seconds = seconds; });
}

void AddTimingOptions(CLI::App& command, Arguments& arguments) {
  AddRunOptions(command, arguments);
  AddSeconds(command, "--seconds", "How long to measure for; by default 1",
             [&](double seconds) { arguments.seconds = seconds; });
}

void AddFreezeOptions(CLI::App& command, Arguments& arguments) {
  AddModel(command, arguments);
  command.add_option("OUT", arguments.out, "Text if .pbtxt or .prototxt, else binary")->required();
  AddBindings(command, "--fetch", "NAME", "Keep what this tensor needs; by default the outputs",
              arguments.fetches);
  AddLoadOptions(command, arguments);
}

// The options that `add` adds are refused without `flag`.
void AddOnlyWith(CLI::App& command, CLI::Option* flag, const std::function<void()>& add) {
  const size_t count = command.get_options().size();
  add();
  const std::vector<CLI::Option*> options = command.get_options();
  for (size_t i = count; i < options.size(); ++i) options[i]->needs(flag);
}

void AddDrawOptions(CLI::App& command, Arguments& arguments) {
  AddModel(command, arguments);
  command.add_option("OUT", arguments.out, "A .svg file, which needs Graphviz, or a .dot file")
      ->required();
  AddBindings(command, "--fetch", "NAME", "Draw only what this tensor needs", arguments.fetches);
  command
      .add_option_function<int>(
          "--depth", [&](int depth) { arguments.depth = depth; },
          "How many levels of scopes to open; by default as many as stay readable")
      ->check(CLI::Range(0, std::numeric_limits<int>::max()).description(""))
      ->type_name("N");
  CLI::Option* profile =
      command.add_flag("--profile", arguments.profile, "Run the model, and colour boxes by time");
  AddOnlyWith(command, profile, [&] {
    AddFeeds(command, arguments);
    AddLoadOptions(command, arguments);
  });
}

void AddCommands(CLI::App& app, Arguments& arguments) {
  const auto add = [&](Command command, const char* name, const char* help) -> CLI::App& {
    return *app.add_subcommand(name, help)->callback([&, command] { arguments.command = command; });
  };
  AddRunOptions(add(Command::kRun, "run", "Run a graph once"), arguments);

  CLI::App& bench = add(Command::kBench, "bench", "Time calls of a prepared graph");
  AddTimingOptions(bench, arguments);
  bench.add_flag("--json", arguments.json, "Print the times as one line of JSON");

  CLI::App& profile = add(Command::kProfile, "profile", "Show the time by op and by node");
  AddTimingOptions(profile, arguments);
  profile.add_option("--trace", arguments.out, "Write a trace for Perfetto")
      ->type_name("FILE.json");
  profile.add_option("--nodes", arguments.max_nodes, "How many nodes to list; by default 20")
      ->check(CLI::Range(0, std::numeric_limits<int>::max()).description(""))
      ->type_name("N");

  CLI::App& inspect = add(Command::kInspect, "inspect", "Show what to feed and fetch, and the ops");
  AddModel(inspect, arguments);
  AddBindings(inspect, "--fetch", "NAME", "Describe only what this tensor needs",
              arguments.fetches);
  inspect.add_flag("--json", arguments.json, "Print one JSON object");
  AddOnlyWith(inspect,
              inspect.add_flag("--check", arguments.check,
                               "Also load the model, and exit with 1 if it cannot run"),
              [&] { AddLoadOptions(inspect, arguments); });

  CLI::App& convert = add(Command::kConvert, "convert", "Copy a graph between binary and text");
  convert
      .add_option("IN", arguments.model, "The GraphDef, SavedModel, .meta or .tflite file to read")
      ->required();
  convert.add_option("OUT", arguments.out, "Text if .pbtxt or .prototxt, else binary")->required();
  convert.add_flag("--drop-unknown-fields", arguments.drop_unknown_fields,
                   "Leave out the fields that Runnel does not know, which text cannot keep");

  AddFreezeOptions(add(Command::kFreeze, "freeze", "Write a graph with variables as constants"),
                   arguments);

  CLI::App& quantize = add(Command::kQuantize, "quantize", "Write a graph with 8-bit weights");
  AddFreezeOptions(quantize, arguments);
  AddBindings(quantize, "--feed", "NAME=VALUE",
              "Sample inputs, as for run, by which the activations become 8-bit too",
              arguments.feeds);
  quantize.add_flag("--weights-only", arguments.weights_only,
                    "Use the samples only to measure the error");

  AddDrawOptions(add(Command::kDraw, "draw", "Draw a graph, with scopes as boxes"), arguments);

  CLI::App& ops = add(Command::kOps, "ops", "List the ops, or describe one");
  ops.add_option("NAME", arguments.op, "The op to describe");
  ops.add_option("--out", arguments.out, "Write the signatures as an OpList")->type_name("FILE.pb");

  CLI::App& records = add(Command::kRecords, "records", "Count and show a TFRecord file's records");
  records.add_option("FILE", arguments.model, "The TFRecord file")->required();
  records.add_option("--head", arguments.head, "How many records to print; by default 3")
      ->check(CLI::Range(int64_t{0}, std::numeric_limits<int64_t>::max()).description(""))
      ->type_name("N");
  records
      .add_option("--compression", arguments.compression,
                  "By default gzip for .gz, zlib for .zlib or .zz, else none")
      ->check(CLI::IsMember({"none", "gzip", "zlib"}));

  add(Command::kCompletion, "completion", "Print a script that completes these commands")
      .add_option("SHELL", arguments.shell, "The shell: bash, zsh or fish")
      ->check(CLI::IsMember({"bash", "zsh", "fish"}))
      ->required();
  add(Command::kManual, "manual", "Print the manual page, in roff");
}

Usage::Option Describe(const CLI::Option& option) {
  Usage::Option described{
      .name = option.get_name(),
      .help = option.get_description(),
      .is_required = option.get_required(),
      .is_repeatable = option.get_multi_option_policy() == CLI::MultiOptionPolicy::TakeAll};
  std::string value = option.get_type_name();
  // CLI11 gives a set of choices only as text: "TEXT:{a,b}".
  if (const size_t brace = value.find('{'); brace != std::string::npos) {
    described.choices = CLI::detail::split(value.substr(brace + 1, value.size() - brace - 2), ',');
    value = CLI::detail::join(described.choices, "|");
  }
  if (!described.is_positional() && option.get_items_expected_max() > 0) described.value = value;
  return described;
}

Usage Describe(const CLI::App& app) {
  Usage usage{app.get_name(), app.get_description()};
  for (const CLI::Option* option : app.get_options()) usage.options.push_back(Describe(*option));
  for (const CLI::App* command : app.get_subcommands({})) {
    usage.commands.push_back(Describe(*command));
  }
  return usage;
}

}  // namespace

Usage DescribeUsage() {
  Arguments unused;
  CLI::App app(kSummary, "runnel");
  AddCommands(app, unused);
  return Describe(app);
}

std::variant<Arguments, ExitStatus> ParseCommandLine(int argc, const char* const* argv) {
  Arguments arguments;
  CLI::App app(kSummary, "runnel");
  app.require_subcommand(0, 1);
  AddCommands(app, arguments);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? kSuccess : kWrongUsage;
  }
  if (!app.get_subcommands().empty()) return arguments;
  std::cerr << app.help();
  return kWrongUsage;
}

}  // namespace runnel::cli
