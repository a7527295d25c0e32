#include "runnel/cli/run_line.h"

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "runnel/graph/subgraph.h"
#include "runnel/proto/attr_value.pb.h"
#include "runnel/tensor/runtime_types.h"

namespace runnel::cli {
namespace {

using internal::Effect;
using internal::Effects;

constexpr int64_t kMaxLiteralElements = 8;
constexpr size_t kMaxFetchesNamed = 8;
constexpr int kMaxGuessedRank = 4;
constexpr size_t kMaxGuessedSizes = 12;
// Each guess infers the shapes of the whole graph.
constexpr int64_t kMaxNodesInferred = 500'000;

std::string ShellQuoted(const std::string& word) {
  const auto is_plain = [](char c) {
    return absl::ascii_isalnum(c) || absl::string_view("_-+=.,/:@%").find(c) != std::string::npos;
  };
  if (!word.empty() && word[0] != '=' && std::ranges::all_of(word, is_plain)) return word;
  return absl::StrCat("'", absl::StrReplaceAll(word, {{"'", R"('\'')"}}), "'");
}

std::string Option(const char* flag, const std::string& value) {
  return absl::StrCat(" ", flag, value.starts_with('-') ? "=" : " ", ShellQuoted(value));
}

// A name ends at the first '=' of a --feed or --fetch.
bool CanBeWritten(const std::string& name) {
  return !name.empty() &&
         std::ranges::none_of(name, [](char c) { return c == '=' || absl::ascii_iscntrl(c); });
}

// A literal shows how to write one's own, where it is short.
std::string MadeUpValue(DataType type, const PartialShape& shape) {
  const int64_t count = shape.num_elements();
  if (count < 1 || count > kMaxLiteralElements) {
    return "random:" + absl::StrJoin(shape.dim_sizes(), "x");
  }
  std::string literal = type == DT_STRING          ? R"("")"
                        : type == DT_BOOL          ? "false"
                        : DataTypeIsFloating(type) ? "0.5"
                                                   : "1";
  for (int i = shape.rank() - 1; i >= 0; --i) {
    literal = absl::StrCat("[", absl::StrJoin(std::vector(shape.dim(i), literal), ","), "]");
  }
  return literal;
}

// What to take where a shape is open.
struct Guess {
  int rank = 0;
  int64_t first = 1;
  int64_t inner = 1;
  int64_t last = 1;
};

std::vector<TensorSummary> Filled(std::vector<TensorSummary> inputs, const Guess& guess) {
  for (TensorSummary& input : inputs) {
    Dims sizes =
        input.shape.unknown_rank() ? Dims(guess.rank, kUnknownDim) : input.shape.dim_sizes();
    for (size_t i = 0; i < sizes.size(); ++i) {
      if (sizes[i] != kUnknownDim) continue;
      sizes[i] = i + 1 == sizes.size() ? guess.last : i == 0 ? guess.first : guess.inner;
    }
    input.shape = sizes;
  }
  return inputs;
}

// A size that an input must have is usually one of a weight's.
std::vector<int64_t> LikelySizes(const Graph& graph) {
  std::vector<int64_t> sizes = {1};
  for (const Node* node : graph.nodes()) {
    const Attribute& value = node->attrs()["value"];
    PartialShape shape = node->attrs()["shape"].Shape();
    if (value.kind() == AttrKind::kTensor) {
      shape = value.stored() ? PartialShape(value.stored()->tensor().tensor_shape())
                             : PartialShape(value.TensorValue().shape());
    }
    for (const int64_t size : shape.dim_sizes()) {
      if (sizes.size() == kMaxGuessedSizes) return sizes;
      if (size > 0 && std::ranges::count(sizes, size) == 0) sizes.push_back(size);
    }
  }
  return sizes;
}

// The first dimension is usually a batch's, and the inner ones an image's or a sequence's.
std::vector<Guess> LikelyGuesses(const Graph& graph) {
  constexpr int64_t kSmall = 32, kLarge = 224;
  const std::vector<int64_t> sizes = LikelySizes(graph);
  std::vector<Guess> guesses;
  for (const int64_t first : {int64_t{1}, kLarge}) {
    for (const int64_t last : sizes) {
      for (const int64_t inner : {kSmall, kLarge, last}) {
        for (int rank = 0; rank <= kMaxGuessedRank; ++rank)
          guesses.push_back({rank, first, inner, last});
      }
    }
  }
  return guesses;
}

// Fills what the inputs' shapes leave open. False if shape inference accepts none of the guesses.
bool GuessShapes(const Graph& graph, const std::vector<std::string>& fetches,
                 std::vector<TensorSummary>& inputs) {
  const auto is_known = [](const TensorSummary& input) { return input.shape.IsFullyDefined(); };
  if (std::ranges::all_of(inputs, is_known)) return true;
  std::vector<Endpoint> fetched;
  for (const std::string& name : fetches) {
    if (const auto found = internal::FindTensor(graph, name); found.ok()) fetched.push_back(*found);
  }
  std::set<std::string> tried;
  const auto fits = [&](const std::vector<TensorSummary>& guessed) {
    std::vector<internal::Feed> feeds;
    std::string shapes;
    for (const auto& [name, type, shape] : guessed) {
      feeds.push_back({{graph.FindNode(name), 0}, type, shape});
      shapes += shape.DebugString();
    }
    return std::ssize(tried) * graph.num_nodes() < kMaxNodesInferred &&
           tried.insert(shapes).second &&
           internal::ExtractSubgraph(graph, feeds, fetched, {}, internal::Unfed::kTakesDefault)
               .ok();
  };
  for (const Guess& guess : LikelyGuesses(graph)) {
    std::vector<TensorSummary> guessed = Filled(inputs, guess);
    if (!fits(guessed)) continue;
    inputs = std::move(guessed);
    return true;
  }
  inputs = Filled(inputs, {});
  return false;
}

// A name for the file that the model decodes. Null if it decodes none.
const char* MediaFile(const GraphSummary& summary) {
  if (summary.ops.contains("DecodeWav")) return "your.wav";
  for (const char* op : {"DecodeImage", "DecodeJpeg", "DecodePng"}) {
    if (summary.ops.contains(op)) return "your.jpg";
  }
  return nullptr;
}

// The sinks, but for those that lie in a saver, or only mark a branch and so may have no value. All
// of them if there are no others.
std::vector<std::string> Results(const Graph& graph, const std::vector<std::string>& sinks) {
  std::vector<std::string> results;
  for (const std::string& name : sinks) {
    const absl::StatusOr<Endpoint> sink = internal::FindTensor(graph, name);
    if (!sink.ok() || name.starts_with("save/")) continue;
    if (!internal::MarksBranch(*sink->node)) results.push_back(name);
  }
  return results.empty() ? sinks : results;
}

const Signature::Entry* FindByTensor(const Signature* signature, const std::string& placeholder) {
  if (!signature) return nullptr;
  const auto found = std::ranges::find(signature->inputs, placeholder, [](const auto& entry) {
    return absl::StripSuffix(entry.tensor.name, ":0");
  });
  return found == signature->inputs.end() ? nullptr : &*found;
}

}  // namespace

std::vector<std::string> ConventionalInits(const Graph& graph) {
  std::vector<std::string> inits;
  for (const char* name : {"init", "init_all_tables"}) {
    const Node* node = graph.FindNode(name);
    if (node && node->type_string() == "NoOp" && !node->control_inputs().empty()) {
      inits.push_back(name);
    }
  }
  return inits;
}

bool IsFaultless(const GraphSummary& summary) {
  const auto is_supported = [](const auto& op) { return op.second.is_supported; };
  return summary.problems.empty() && std::ranges::all_of(summary.ops, is_supported);
}

std::vector<std::string> SuggestRun(const Arguments& arguments, const Graph& graph,
                                    const Effects& effects, const GraphSummary& summary,
                                    const Signature* signature, bool is_graph_def) {
  if (!IsFaultless(summary)) return {};
  std::vector<std::string> fetches, tensors;  // As the user names them, and as the graph does.
  for (const Binding& fetch : arguments.fetches) fetches.push_back(fetch.name);
  if (fetches.empty() && signature) {
    for (const Signature::Entry& output : signature->outputs) fetches.push_back(output.key);
  }
  const std::vector<std::string> sinks = effects.HarmlessSinks();
  if (fetches.empty() && is_graph_def) fetches = Results(graph, sinks);
  // Without --fetch, `run` takes the same from a GraphDef or a signature.
  const bool is_default = arguments.fetches.empty() && (signature || fetches == sinks);
  const bool names_fetches = !is_default || (fetches.size() <= kMaxFetchesNamed &&
                                             std::ranges::all_of(fetches, CanBeWritten));
  if (fetches.empty() || (names_fetches && !std::ranges::all_of(fetches, CanBeWritten))) return {};
  for (const std::string& name : fetches) {
    const Signature::Entry* output = signature ? signature->FindOutput(name) : nullptr;
    if (signature && !output) output = signature->FindInput(name);
    tensors.push_back(output ? output->tensor.name : name);
  }

  const auto inits = is_graph_def ? ConventionalInits(graph) : std::vector<std::string>();
  const auto uses_files = [&](const std::string& name) {
    return effects.Of(name) == Effect::kSavesOrRestores;
  };
  if (std::ranges::any_of(tensors, uses_files) || std::ranges::any_of(inits, uses_files)) return {};
  absl::StatusOr<std::vector<TensorSummary>> inputs = MissingFeeds(graph, {}, tensors, inits);
  if (!inputs.ok()) return {};
  for (TensorSummary& input : *inputs) {
    const Signature::Entry* entry = FindByTensor(signature, input.name);
    if (entry && input.shape.unknown_rank()) input.shape = entry->tensor.shape;
  }
  const bool shapes_fit = GuessShapes(graph, tensors, *inputs);

  const std::string& model = arguments.model;
  std::string line = "runnel run " + ShellQuoted(model.starts_with('-') ? "./" + model : model);
  for (const std::string& tag : arguments.tags) line += Option("--tag", tag);
  if (signature && signature->key != kDefaultServingSignatureDefKey) {
    line += Option("--signature", signature->key);
  }
  for (const std::string& init : inits) line += Option("--init", init);
  bool takes_strings = false, takes_file = false;
  for (const auto& [name, type, shape] : *inputs) {
    const Signature::Entry* entry = FindByTensor(signature, name);
    if (entry && entry->default_value.IsInitialized()) continue;
    const std::string& key = entry ? entry->key : name;
    if (!CanBeWritten(key) || type == DT_INVALID || internal::IsHandle(type)) return {};
    const char* file = type == DT_STRING && shape.rank() == 0 ? MediaFile(summary) : nullptr;
    line +=
        Option("--feed",
               absl::StrCat(key, "=", file ? absl::StrCat("@", file) : MadeUpValue(type, shape)));
    takes_file |= file != nullptr;
    takes_strings |= type == DT_STRING;
  }
  if (names_fetches) {
    for (const std::string& name : fetches) line += Option("--fetch", name);
  }

  std::vector<std::string> lines = {line};
  if (takes_file) {
    lines.push_back("# The model decodes a file. Put the name of one after the @.");
  } else if (takes_strings && std::ranges::any_of(summary.ops, [](const auto& op) {
               return op.first.starts_with("Parse");
             })) {
    lines.push_back(
        "# The model parses Examples, and may refuse an empty one. Feed FILE.tfrecord.");
  } else if (!inputs->empty()) {
    lines.push_back("# The values are made up. Feed your own as JSON or FILE.npy.");
  }
  if (!shapes_fit) lines.push_back("# The model leaves shapes open, and these do not fit it.");
  return lines;
}

}  // namespace runnel::cli
