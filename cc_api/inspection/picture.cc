#include "runnel/cc_api/inspection/picture.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <set>
#include <tuple>

#include "runnel/base/hash_tables.h"

namespace runnel::internal {
namespace {

constexpr int kMaxScopeLevels = 32;
constexpr int kMaxPrefixWords = 4;
// A scope with more boxes than this is grouped by prefixes, and with more than that into runs.
constexpr size_t kCrowded = 24;
constexpr size_t kOvercrowded = 160;
constexpr size_t kMinPrefixGroup = 3;
// A few screens' worth. A picture that says next to nothing is opened up to the larger size.
constexpr size_t kReadableBoxes = 60;
constexpr size_t kTooFewBoxes = 12;
constexpr size_t kBearableBoxes = 250;
constexpr size_t kArrowsPerBox = 2;

using Boxes = std::vector<Box>;

Boxes Take(Boxes& boxes, size_t begin, size_t end) {
  return {std::make_move_iterator(boxes.begin() + begin),
          std::make_move_iterator(boxes.begin() + end)};
}

// Keras spells a model's blocks in its layers' names: "conv2_block1_relu". Boxes that agree up to
// the next underscore after `known` characters are grouped, but only if no other comes between
// them. Layers named for their kind, "dense_1" and "dense_2", would otherwise be tied in a knot.
Boxes GroupByPrefix(Boxes boxes, size_t known = 0, int words = 0) {
  if (boxes.size() <= kCrowded || words == kMaxPrefixWords) return boxes;
  std::vector<std::string> prefixes;
  HashMap<std::string, size_t> counts;
  for (const Box& box : boxes) {
    const size_t end = box.label.find_first_of("_/", known);
    const bool has_prefix = end != std::string::npos && box.label[end] == '_';
    ++counts[prefixes.emplace_back(has_prefix ? box.label.substr(0, end + 1) : "")];
  }
  Boxes grouped;
  for (size_t begin = 0, end = 0; begin < boxes.size(); begin = end) {
    const std::string& prefix = prefixes[begin];
    while (end < boxes.size() && prefixes[end] == prefix) ++end;
    Boxes run = Take(boxes, begin, end);
    if (prefix.empty() || run.size() < kMinPrefixGroup || run.size() < counts[prefix]) {
      std::ranges::move(run, std::back_inserter(grouped));
      continue;
    }
    run = GroupByPrefix(std::move(run), prefix.size(), words + 1);
    if (end - begin == boxes.size()) return run;
    grouped.push_back({.label = prefix + "*", .children = std::move(run)});
  }
  return grouped;
}

// Groups neighbours in the order of computing, so that even a graph without scopes has a summary.
void GroupIntoRuns(Boxes& boxes) {
  for (Box& box : boxes) {
    if (box.label.ends_with("_*")) GroupIntoRuns(box.children);
  }
  if (boxes.size() <= kOvercrowded) return;
  Boxes runs;
  for (size_t i = 0; i < kCrowded; ++i) {
    Boxes run = Take(boxes, boxes.size() * i / kCrowded, boxes.size() * (i + 1) / kCrowded);
    std::string label = Text(run.front().label, " … ", run.back().label);
    GroupIntoRuns(run);
    runs.push_back({.label = std::move(label), .children = std::move(run)});
  }
  boxes = std::move(runs);
}

struct Member {
  int node;
  absl::string_view rest;  // Of its name, within the scope at hand.
  bool has_arrived = false;
};

// A node that has the name of a scope goes into that scope.
Boxes Nest(const std::vector<Member>& members, int level) {
  std::vector<std::pair<absl::string_view, std::vector<Member>>> groups;
  HashMap<absl::string_view, size_t> places;
  for (const Member& member : members) {
    if (member.has_arrived || level == kMaxScopeLevels) {
      groups.push_back({member.rest, {{member.node, member.rest, true}}});
      continue;
    }
    const size_t slash = member.rest.find('/');
    const bool is_last = slash == absl::string_view::npos;
    const auto [place, is_new] = places.emplace(member.rest.substr(0, slash), groups.size());
    if (is_new) groups.push_back({place->first, {}});
    groups[place->second].second.push_back(
        {member.node, is_last ? member.rest : member.rest.substr(slash + 1), is_last});
  }

  Boxes boxes;
  for (const auto& [name, group] : groups) {
    if (group.size() == 1) {
      boxes.push_back(
          {group[0].has_arrived ? Text(name) : Text(name, "/", group[0].rest), group[0].node});
      continue;
    }
    Box scope{.label = Text(name), .children = GroupByPrefix(Nest(group, level + 1))};
    GroupIntoRuns(scope.children);
    if (scope.children.size() == 1) {
      Box only = std::move(scope.children[0]);
      only.label = Text(name, "/", only.label);
      scope = std::move(only);
    }
    boxes.push_back(std::move(scope));
  }
  return boxes;
}

void CollectNodes(const Box& box, std::vector<int>& nodes) {
  if (box.node >= 0) nodes.push_back(box.node);
  for (const Box& child : box.children) CollectNodes(child, nodes);
}

void CollectClosed(const Box& open, int depth, std::vector<Picture::Closed>& closed) {
  for (const Box& box : open.children) {
    if (box.node < 0 && depth > 0) {
      CollectClosed(box, depth - 1, closed);
    } else {
      closed.push_back({&box});
      CollectNodes(box, closed.back().nodes);
    }
  }
}

}  // namespace

Box NestInScopes(const FlatGraph& flat) {
  Boxes inputs, outputs;
  std::vector<Member> members;
  for (int i = 0; i < std::ssize(flat); ++i) {
    if (flat[i].kind == FlatNode::Kind::kInput) {
      inputs.push_back({flat[i].name, i});
    } else if (flat[i].kind == FlatNode::Kind::kOutput) {
      outputs.push_back({flat[i].name, i});
    } else if (!flat[i].is_hidden) {
      members.push_back({i, flat[i].name});
    }
  }
  Boxes scopes = GroupByPrefix(Nest(members, 0));
  Box root;
  for (Boxes* part : {&inputs, &scopes, &outputs}) {
    GroupIntoRuns(*part);
    std::ranges::move(*part, std::back_inserter(root.children));
  }
  return root;
}

Picture OpenTo(int depth, const Box& root, const FlatGraph& flat) {
  Picture picture{&root, depth};
  CollectClosed(root, depth, picture.boxes);
  std::vector<int> box_of(flat.size());
  for (int i = 0; i < std::ssize(picture.boxes); ++i) {
    for (const int node : picture.boxes[i].nodes) box_of[node] = i;
  }

  std::map<std::tuple<int, int, FlatEdge::Kind>, std::vector<const FlatEdge*>> arrows;
  for (int to = 0; to < std::ssize(picture.boxes); ++to) {
    std::set<std::tuple<int, int, FlatEdge::Kind>> tensors;
    for (const int node : picture.boxes[to].nodes) {
      for (const FlatEdge& edge : flat[node].inputs) {
        const int from = box_of[edge.source];
        if (from == to && picture.boxes[to].box->node < 0) continue;
        if (!tensors.emplace(edge.source, edge.output, edge.kind).second) continue;
        arrows[{from, to, edge.kind}].push_back(&edge);
      }
    }
  }
  for (auto& [key, edges] : arrows) {
    const auto [from, to, kind] = key;
    const bool is_implied =
        kind == FlatEdge::Kind::kControl && arrows.contains({from, to, FlatEdge::Kind::kData});
    if (!is_implied) picture.arrows.push_back({from, to, kind, std::move(edges)});
  }
  return picture;
}

Picture OpenWhileReadable(const Box& root, const FlatGraph& flat) {
  Picture picture = OpenTo(0, root, flat);
  while (true) {
    Picture next = OpenTo(picture.depth + 1, root, flat);
    const auto is_inner = [&](const Picture::Closed& closed) {
      const FlatNode::Kind kind = flat[closed.nodes[0]].kind;
      return kind != FlatNode::Kind::kInput && kind != FlatNode::Kind::kOutput;
    };
    const size_t inner = std::ranges::count_if(picture.boxes, is_inner);
    const size_t limit = inner < kTooFewBoxes ? kBearableBoxes : kReadableBoxes;
    if (next.boxes.size() == picture.boxes.size() || next.boxes.size() > limit ||
        next.arrows.size() > kArrowsPerBox * limit) {
      return picture;
    }
    picture = std::move(next);
  }
}

}  // namespace runnel::internal
