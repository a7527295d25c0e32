#include "runnel/tests/fuzz/graph_request.h"

#include <utility>

#include "runnel/tensor/tensor_proto.h"

namespace runnel::fuzz {
namespace {

constexpr char kRequestNode[] = "fuzz/request";

}  // namespace

GraphRequest GraphRequest::Of(const GraphDef& graph) {
  GraphRequest request;
  for (const NodeDef& node : graph.node()) {
    if (node.name() != kRequestNode) continue;
    const auto attr = [&](const char* name) -> const AttrValue& {
      return node.attr().contains(name) ? node.attr().at(name) : AttrValue::default_instance();
    };
    const AttrValue::ListValue &names = attr("feed_names").list(), &values = attr("feeds").list();
    for (int i = 0; i < names.s_size() && i < values.tensor_size(); ++i) {
      absl::StatusOr<Tensor> value = TensorFromProto(values.tensor(i));
      if (!value.ok()) continue;
      request.feed_names.push_back(names.s(i));
      request.feeds.push_back(*std::move(value));
    }
    for (const std::string& name : attr("inits").list().s()) request.inits.push_back(name);
    for (const std::string& name : attr("fetches").list().s()) request.fetches.push_back(name);
    request.optimize = attr("optimize").b();
    request.freeze = attr("freeze").b();
    break;
  }
  return request;
}

void GraphRequest::AddTo(GraphDef& graph) const {
  NodeDef& node = *graph.add_node();
  node.set_name(kRequestNode);
  node.set_op("NoOp");
  auto& attr = *node.mutable_attr();
  for (const std::string& name : feed_names) attr["feed_names"].mutable_list()->add_s(name);
  for (const Tensor& feed : feeds) {
    TensorProto& proto = *attr["feeds"].mutable_list()->add_tensor();
    // A list, unlike content, still fits its shape once that has grown.
    feed.AsProtoField(&proto);
  }
  for (const std::string& name : inits) attr["inits"].mutable_list()->add_s(name);
  for (const std::string& name : fetches) attr["fetches"].mutable_list()->add_s(name);
  attr["optimize"].set_b(optimize);
  attr["freeze"].set_b(freeze);
}

void GraphRequest::AddFetch(const std::string& name, GraphDef& graph) {
  for (NodeDef& node : *graph.mutable_node()) {
    if (node.name() == kRequestNode) (*node.mutable_attr())["fetches"].mutable_list()->add_s(name);
  }
}

}  // namespace runnel::fuzz
