#include "runnel/executor/profile_report.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace runnel {
namespace {

constexpr double kNanosPerMicro = 1e3;

std::vector<ProfileTotal> Totals(const Profile& profile, bool by_node) {
  struct Sum {
    double calls = 0, nanoseconds = 0, flops = 0;
  };
  std::map<std::pair<absl::string_view, absl::string_view>, Sum> sums;
  double all_nanoseconds = 0;
  for (const Profile::Event& event : profile.events) {
    if (event.is_assist) continue;
    Sum& sum = sums[{by_node ? event.node : absl::string_view(), event.op}];
    ++sum.calls;
    sum.nanoseconds += event.duration_ns;
    sum.flops += event.flops;
    all_nanoseconds += event.duration_ns;
  }
  const double runs = std::max<int64_t>(profile.runs, 1);
  std::vector<ProfileTotal> totals;
  for (const auto& [names, sum] : sums) {
    totals.push_back({.node = std::string(names.first),
                      .op = std::string(names.second),
                      .calls = sum.calls / runs,
                      .microseconds = sum.nanoseconds / kNanosPerMicro / runs,
                      .share = sum.nanoseconds / std::max(all_nanoseconds, 1.0),
                      .gigaflops_per_second = sum.flops / std::max(sum.nanoseconds, 1.0)});
  }
  std::ranges::sort(totals, [](const ProfileTotal& a, const ProfileTotal& b) {
    return std::tie(b.microseconds, a.node, a.op) < std::tie(a.microseconds, b.node, b.op);
  });
  return totals;
}

void AppendTable(std::string& text, const char* subject, const std::vector<ProfileTotal>& totals) {
  constexpr absl::string_view kRow = "%12s %7s %8s %7s  %s\n";
  absl::StrAppend(&text, "\n",
                  absl::StrFormat(kRow, "us/run", "share", "GFLOP/s", "calls", subject));
  for (const ProfileTotal& total : totals) {
    const double rate = total.gigaflops_per_second;
    absl::StrAppendFormat(
        &text, kRow, absl::StrFormat("%.2f", total.microseconds),
        absl::StrFormat("%.1f%%", 100 * total.share),
        rate > 0 ? absl::StrFormat("%.1f", rate) : "-", absl::StrCat(total.calls),
        total.node.empty() ? total.op : absl::StrCat(total.node, " (", total.op, ")"));
  }
}

}  // namespace

std::vector<ProfileTotal> TimeByOp(const Profile& profile) { return Totals(profile, false); }

std::vector<ProfileTotal> TimeByNode(const Profile& profile) { return Totals(profile, true); }

std::string ProfileReport(const Profile& profile, int max_nodes) {
  const double runs = std::max<int64_t>(profile.runs, 1);
  std::string text =
      absl::StrFormat("%d %s, %.2f us a run\n", profile.runs, profile.runs == 1 ? "run" : "runs",
                      profile.wall_ns / kNanosPerMicro / runs);
  AppendTable(text, "op", TimeByOp(profile));
  std::vector<ProfileTotal> nodes = TimeByNode(profile);
  const int64_t hidden = std::ssize(nodes) - std::max(max_nodes, 0);
  if (hidden > 0) nodes.resize(nodes.size() - hidden);
  AppendTable(text, "node", nodes);
  if (hidden > 0) absl::StrAppend(&text, "and ", hidden, " more\n");
  return text;
}

}  // namespace runnel
