#include "runnel/cc_api/inspection/dot_text.h"

#include <utf8proc.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "runnel/base/hash_tables.h"
#include "runnel/executor/profile_report.h"

namespace runnel::internal {
namespace {

using Kind = FlatNode::Kind;

constexpr size_t kMaxLineBytes = 64;
constexpr size_t kMaxListed = 3;
constexpr int64_t kMinWeightElements = 5;  // A smaller constant is an axis, a shape or the like.
constexpr char kGrey[] = "#57606a";
constexpr char kRed[] = "#cf222e";

constexpr char kPreamble[] = R"(digraph runnel {
  graph [fontname="Helvetica" fontsize=11 labeljust=l newrank=true nodesep=0.3 ranksep=0.25];
  node [fontname="Helvetica" fontsize=11 shape=box style="filled,rounded" color="#8c959f"
        height=0.3 margin="0.12,0.04"];
  edge [fontname="Helvetica" fontsize=9 color="#57606a" fontcolor="#57606a" arrowsize=0.7];
)";

// `text` as a line of an HTML-like label. A long one loses its middle. Bytes that are no visible
// UTF-8 are spelt \xNN, since XML cannot hold them all.
std::string Escaped(absl::string_view text) {
  if (text.empty()) return "&quot;&quot;";
  const auto* bytes = reinterpret_cast<const utf8proc_uint8_t*>(text.data());
  std::string html;
  for (size_t at = 0; at < text.size();) {
    if (at >= kMaxLineBytes / 2 && text.size() - at > kMaxLineBytes / 2 + 8) {
      html += "…";
      at = text.size() - kMaxLineBytes / 2;
      while (at < text.size() && (bytes[at] & 0xC0) == 0x80) ++at;
      continue;
    }
    utf8proc_int32_t code = 0;
    const utf8proc_ssize_t length = utf8proc_iterate(bytes + at, text.size() - at, &code);
    if (length <= 0 || utf8proc_category_string(code)[0] == 'C') {
      absl::StrAppendFormat(&html, R"(\\x%02x)", bytes[at++]);
      continue;
    }
    if (code == '\\') {
      html += R"(\\)";  // Graphviz expands \N and its like even here.
    } else if (code < 0x80 && absl::string_view("&<>\"").find(code) != absl::string_view::npos) {
      absl::StrAppend(&html, "&#", code, ";");
    } else {
      html.append(text.data() + at, length);
    }
    at += length;
  }
  return html;
}

// Graphviz sets lines that <br/> parts so closely that they hide underscores. Rows have room.
std::string Line(absl::string_view html) { return absl::StrCat("<tr><td>", html, "</td></tr>"); }

std::string SmallLine(absl::string_view text, const char* colour = kGrey) {
  return Line(
      absl::StrFormat(R"(<font point-size="9" color="%s">%s</font>)", colour, Escaped(text)));
}

std::vector<std::string> Shortened(std::vector<std::string> items) {
  if (items.size() <= kMaxListed + 1) return items;
  const size_t more = items.size() - kMaxListed;
  items.resize(kMaxListed);
  items.push_back(Text(more, " more"));
  return items;
}

std::string Rounded(double count) {
  if (count < 1e4) return absl::StrFormat("%.0f", count);
  return count < 1e6 ? absl::StrFormat("%.0fk", count / 1e3)
                     : absl::StrFormat("%.1fM", count / 1e6);
}

class DotWriter {
 public:
  DotWriter(const Picture& picture, const FlatGraph& flat, const Profile* profile)
      : picture_(picture), flat_(flat), is_fixed_(flat.size()) {
    for (size_t i = 0; i < flat.size(); ++i) {
      is_fixed_[i] = !(flat[i].tucked.empty() && flat[i].inputs.empty()) &&
                     std::ranges::all_of(flat[i].inputs, [&](const FlatEdge& edge) {
                       return is_fixed_[edge.source];
                     });
    }
    if (profile) AddUpTimes(*profile);
  }

  std::string Write() && {
    WriteChildren(*picture_.root, 0);
    for (const Picture::Arrow& arrow : picture_.arrows) WriteArrow(arrow);
    return std::move(text_) + "}\n";
  }

 private:
  void AddUpTimes(const Profile& profile) {
    HashMap<std::string, double> by_name;
    for (const ProfileTotal& total : TimeByNode(profile)) by_name[total.node] += total.microseconds;
    for (const Picture::Closed& closed : picture_.boxes) {
      double& micros = micros_.emplace_back();
      for (const int node : closed.nodes) {
        const bool runs = flat_[node].kind != Kind::kInput && flat_[node].kind != Kind::kOutput;
        if (runs) micros += std::exchange(by_name[flat_[node].name], 0);
      }
      all_micros_ += micros;
      most_micros_ = std::max(most_micros_, micros);
    }
  }

  void WriteChildren(const Box& open, int level) {
    const std::string indent(2 * level + 2, ' ');
    for (const Box& box : open.children) {
      if (&box == picture_.boxes[next_box_].box) {
        absl::StrAppend(&text_, indent, "n", next_box_, " [", BoxAttributes(next_box_), "];\n");
        ++next_box_;
        continue;
      }
      absl::StrAppendFormat(&text_, "%ssubgraph cluster_%d {\n", indent, next_cluster_++);
      absl::StrAppendFormat(
          &text_,
          "%s  graph [label=<%s> style=\"filled,rounded\" color=\"#afb8c1\" fillcolor=\"%s\"];\n",
          indent, Escaped(box.label), level % 2 == 0 ? "#f6f8fa" : "#eaeef2");
      WriteChildren(box, level + 1);
      absl::StrAppend(&text_, indent, "}\n");
    }
  }

  std::string BoxAttributes(size_t index) const {
    const auto& [box, nodes] = picture_.boxes[index];
    const bool is_scope = box->node < 0;
    const Kind kind = is_scope ? Kind::kOp : flat_[box->node].kind;
    std::string label = absl::StrCat(Line("<b>" + Escaped(box->label) + "</b>"),
                                     is_scope ? ScopeLines(nodes) : NodeLines(flat_[box->node]));
    std::string fill = kind == Kind::kInput          ? "#dafbe1"
                       : kind == Kind::kOutput       ? "#fff8c5"
                       : is_scope && micros_.empty() ? "#ddf4ff"
                                                     : "#ffffff";
    if (!micros_.empty() && micros_[index] > 0) {
      const double micros = micros_[index];
      label += SmallLine(absl::StrFormat("%.1f %s, %.1f%%", micros < 1e3 ? micros : micros / 1e3,
                                         micros < 1e3 ? "µs" : "ms", 100 * micros / all_micros_),
                         "#000000");
      const double heat = micros / most_micros_;
      fill = absl::StrFormat("#ff%02x%02x", static_cast<int>(255 - 115 * heat),
                             static_cast<int>(255 - 145 * heat));
    }
    std::set<std::string> faults;
    for (const int node : nodes) {
      if (flat_[node].fault) faults.insert(Text(flat_[node].fault, " ", flat_[node].op));
    }
    for (const std::string& fault : Shortened({faults.begin(), faults.end()})) {
      label += SmallLine(fault, kRed);
    }
    return absl::StrCat(R"(label=<<table border="0" cellpadding="1" cellspacing="0">)", label,
                        "</table>> fillcolor=\"", fill, "\"", is_scope ? " penwidth=2" : "",
                        faults.empty() ? "" : absl::StrCat(" color=\"", kRed, "\""));
  }

  std::string NodeLines(const FlatNode& node) const {
    const absl::string_view name = LastPart(node.name);
    std::string lines;
    if (node.kind != Kind::kOutput && name != node.op && !node.fault) {
      lines = Line(Escaped(node.op));
    }
    if (!node.value.empty()) lines += SmallLine(node.value);
    std::vector<std::string> weights;
    for (const int index : node.tucked) {
      const FlatNode& source = flat_[index];
      weights.push_back(Text(source.kind == Kind::kVariable ? "variable " : "",
                             LastPart(source.name), ": ", source.value));
    }
    for (const std::string& line : Shortened(std::move(weights))) lines += SmallLine(line);
    return lines;
  }

  // The ops that tell most come first: those that work on the inputs, with the largest weights.
  std::string ScopeLines(const std::vector<int>& nodes) const {
    struct Use {
      bool is_on_inputs = false;
      int64_t largest_weight = 0;
      int count = 0;
    };
    std::map<absl::string_view, Use> uses;
    std::set<int> weights;
    for (const int index : nodes) {
      Use& use = uses[flat_[index].op];
      ++use.count;
      use.is_on_inputs |= !is_fixed_[index];
      for (const int weight : flat_[index].tucked) {
        if (flat_[weight].elements >= kMinWeightElements) weights.insert(weight);
        if (is_fixed_[index]) continue;
        use.largest_weight = std::max(use.largest_weight, flat_[weight].elements);
      }
    }
    uses.erase("");  // Outputs have no op.
    std::vector<std::pair<absl::string_view, Use>> ranked(uses.begin(), uses.end());
    std::ranges::sort(ranked, {}, [](const auto& entry) {
      const Use& use = entry.second;
      return std::tuple(!use.is_on_inputs, -use.largest_weight, -use.count, entry.first);
    });
    std::vector<std::string> ops;
    for (const auto& [op, use] : ranked) {
      ops.push_back(use.count == 1 ? Text(op) : Text(use.count, " ", op));
    }
    if (ops.size() > kMaxListed) {
      ops.resize(kMaxListed);
      ops.push_back("…");
    }
    double elements = 0;
    for (const int weight : weights) elements += static_cast<double>(flat_[weight].elements);
    return (ops.empty() ? "" : SmallLine(absl::StrJoin(ops, ", "), "#000000")) +
           SmallLine(Text(nodes.size(), " nodes",
                          elements > 1 ? Text(", ", Rounded(elements), " weights") : ""));
  }

  static absl::string_view LastPart(absl::string_view name) {
    return name.substr(name.rfind('/') + 1);
  }

  void WriteArrow(const Picture::Arrow& arrow) {
    std::map<absl::string_view, int> counts;
    for (const FlatEdge* edge : arrow.edges) {
      if (!edge->tensor.empty()) ++counts[edge->tensor];
    }
    std::vector<std::string> lines;
    for (const auto& [tensor, count] : counts) {
      lines.push_back(Escaped(count == 1 ? Text(tensor) : Text(count, " × ", tensor)));
    }
    std::string attributes;
    if (!lines.empty()) {
      attributes = absl::StrCat(" label=<  ", absl::StrJoin(Shortened(lines), "<br/>  "), ">");
    }
    // An edge back is laid out as if it led forward, so that the loop's body stays in order.
    const bool is_back = arrow.kind == FlatEdge::Kind::kBack;
    if (is_back) attributes += R"( dir=back color="#0969da" fontcolor="#0969da")";
    if (arrow.kind == FlatEdge::Kind::kControl) attributes += " style=dashed";
    absl::StrAppend(&text_, "  n", is_back ? arrow.to : arrow.from, " -> n",
                    is_back ? arrow.from : arrow.to,
                    attributes.empty() ? "" : " [" + attributes.substr(1) + "]", ";\n");
  }

  const Picture& picture_;
  const FlatGraph& flat_;
  std::vector<bool> is_fixed_;  // Whether a node is computed from constants and variables alone.
  std::vector<double> micros_;  // For each box, if there is a profile.
  double all_micros_ = 0;
  double most_micros_ = 0;
  size_t next_box_ = 0;
  int next_cluster_ = 0;
  std::string text_ = kPreamble;
};

}  // namespace

std::string DotText(const Picture& picture, const FlatGraph& flat, const Profile* profile) {
  return DotWriter(picture, flat, profile).Write();
}

}  // namespace runnel::internal
