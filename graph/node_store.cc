#include "runnel/graph/node_store.h"

#include <algorithm>
#include <memory>
#include <new>

#include "runnel/base/heap.h"

namespace runnel::internal {
namespace {

constexpr size_t kFirstBlockNodes = 16;
constexpr size_t kMaxBlockNodes = 1 << 16;
constexpr size_t kGrowth = 4;
constexpr size_t kHeapBytesPerNode = 160;  // Two attrs, and their allocation's header.

}  // namespace

NodeStore::~NodeStore() {
  for (const Block& block : blocks_) std::destroy_n(block.nodes(), block.size);
}

Node* NodeStore::Add(int id, NodeSpec&& spec) {
  if (blocks_.empty() || blocks_.back().size == blocks_.back().capacity()) {
    const size_t capacity = blocks_.empty()
                                ? kFirstBlockNodes
                                : std::min(kGrowth * blocks_.back().size, kMaxBlockNodes);
    Buffer memory = Buffer::Allocate(capacity * sizeof(NodeRecord));
    if (!memory) throw std::bad_alloc();
    blocks_.push_back({std::move(memory)});
    ExpectSmallAllocations(capacity * kHeapBytesPerNode);
  }
  Block& block = blocks_.back();
  return std::construct_at(block.nodes() + block.size++, id, std::move(spec));
}

void NodeStore::RemoveLast() {
  if (blocks_.back().size == 0) blocks_.pop_back();
  std::destroy_at(blocks_.back().nodes() + --blocks_.back().size);
}

}  // namespace runnel::internal
