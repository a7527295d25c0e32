#include "runnel/ops/lists/tensor_sequence.h"

#include <algorithm>
#include <array>
#include <new>
#include <utility>
#include <vector>

#include "runnel/base/interrupt_watch.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/kernel/counted_memory.h"
#include "runnel/tensor/tensor_access.h"

namespace runnel::internal {
namespace {

// Copying a branch takes an atomic increment for each child. With eight, a write to a list of a
// thousand takes about thirty; wider branches would take more, narrower ones more allocations.
constexpr int kBits = 3;
constexpr int kWidth = 1 << kBits;
constexpr double kReadNanoseconds = 30;
constexpr double kWriteNanoseconds = 300;

using Tree = std::shared_ptr<const void>;
using Branch = std::array<Tree, kWidth>;

struct Leaf {
  explicit Leaf(Tensor element) : element(std::move(element)) {}

  // Only the outermost destructor on a thread frees handles, and it does so one after another.
  ~Leaf() {
    if (!IsHandle(element.dtype())) return;
    thread_local std::vector<Tensor>* outermost = nullptr;
    if (outermost) {
      outermost->push_back(std::move(element));
      return;
    }
    std::vector<Tensor> pending;
    outermost = &pending;
    element = Tensor();
    while (!pending.empty()) {
      const Tensor next = std::move(pending.back());
      pending.pop_back();
    }
    outermost = nullptr;
  }

  Tensor element;
};

template <typename Node, typename... Arguments>
std::shared_ptr<Node> MakeNode(Arguments&&... arguments) {
  return std::allocate_shared<Node>(CountedAllocator<Node>(),
                                    std::forward<Arguments>(arguments)...);
}

const Branch& AsBranch(const void* tree) { return *static_cast<const Branch*>(tree); }
const Tensor& AsElement(const void* tree) { return static_cast<const Leaf*>(tree)->element; }

int64_t Capacity(int levels) { return int64_t{1} << (kBits * levels); }
int ChildFor(int64_t index, int levels) { return (index >> (kBits * (levels - 1))) % kWidth; }

// Counting a copy, which is then dropped, orders this thread after the former owners' reads.
bool IsSoleOwner(const Tree& tree) { return Tree(tree).use_count() == 2; }

// Copies only those branches of the path that another sequence shares.
void SetLeaf(Tree& tree, int levels, int64_t index, Tree leaf) {
  Tree* place = &tree;
  for (; levels > 0; --levels) {
    if (!IsSoleOwner(*place)) {
      *place = *place ? MakeNode<Branch>(AsBranch(place->get())) : MakeNode<Branch>();
    }
    place = &const_cast<Branch&>(AsBranch(place->get()))[ChildFor(index, levels)];
  }
  *place = std::move(leaf);
}

// The first `count` places of the tree.
Tree Truncated(const Tree& tree, int levels, int64_t count) {
  if (!tree || count == 0) return nullptr;
  if (count >= Capacity(levels)) return tree;
  auto copy = MakeNode<Branch>();
  const int last = ChildFor(count, levels);
  const Branch& branch = AsBranch(tree.get());
  std::copy_n(branch.begin(), last, copy->begin());
  (*copy)[last] = Truncated(branch[last], levels - 1, count % Capacity(levels - 1));
  return copy;
}

absl::Status VisitLeaves(const Tree& tree, int levels, int64_t first,
                         TensorSequence::Visitor visit) {
  if (!tree) return absl::OkStatus();
  NoteWork(kReadNanoseconds);
  if (levels == 0) return visit(first, AsElement(tree.get()));
  for (const Tree& child : AsBranch(tree.get())) {
    RUNNEL_RETURN_IF_ERROR(VisitLeaves(child, levels - 1, first, visit));
    first += Capacity(levels - 1);
  }
  return absl::OkStatus();
}

size_t BytesOf(const Tensor& tensor) { return tensor.NumElements() * ElementBytes(tensor.dtype()); }

Tensor Part(const Tensor& tensor, int64_t first_row, const TensorShape& shape) {
  const size_t row_bytes = tensor.shape().Count(1) * ElementBytes(tensor.dtype());
  Tensor part = TensorAccess::Alias(tensor, first_row * row_bytes, tensor.dtype(), shape);
  if (!IsHandle(tensor.dtype())) return part;
  // An alias would own the other handles too, which its tier does not tell.
  absl::StatusOr<Tensor> copy = part.DeepCopy();
  if (!copy.ok()) throw std::bad_alloc();
  return *std::move(copy);
}

}  // namespace

Tier TierOf(const Tensor& value) {
  Tier tier = Tier::kPlain;
  for (int64_t i = 0; IsHandle(value.dtype()) && i < value.NumElements(); NoteStep(i++)) {
    const Object* const object = static_cast<const Handle*>(value.data())[i].get();
    if (const auto* container = dynamic_cast<const Container*>(object)) {
      tier = std::max(tier, container->tier());
    }
  }
  return tier;
}

TensorSequence TensorSequence::RowsOf(const Tensor& tensor) {
  TensorSequence sequence;
  // Handles go in leaves, which note their tier and are freed without recursion.
  if (IsHandle(tensor.dtype()) && tensor.NumElements() > 0) {
    for (int64_t i = 0; i < tensor.dim_size(0); ++i) sequence.Append(Row(tensor, i));
    return sequence;
  }
  sequence.size_ = sequence.num_rows_ = tensor.dim_size(0);
  if (sequence.size_ > 0) sequence.first_row_ = std::make_shared<Tensor>(Row(tensor, 0));
  return sequence;
}

std::optional<Tensor> TensorSequence::whole() const {
  if (size_ == 0 || num_rows_ != size_ || root_) return std::nullopt;
  const TensorShape shape(Concatenate({size_}, first_row_->shape()));
  if (!shape.IsFullyDefined()) return std::nullopt;  // It has too many dimensions.
  return TensorAccess::Alias(*first_row_, 0, first_row_->dtype(), shape);
}

Tensor TensorSequence::RowAt(int64_t index) const {
  const Tensor& first = *first_row_;
  return TensorAccess::Alias(first, index * BytesOf(first), first.dtype(), first.shape());
}

bool TensorSequence::IsNextRow(int64_t index, const Tensor& element) const {
  if (root_ || index != num_rows_ || !element.IsInitialized() || !IsPlain(element.dtype())) {
    return false;
  }
  if (index == 0) return true;
  const Tensor& first = *first_row_;
  return TensorAccess::allocation(element) == TensorAccess::allocation(first) &&
         element.dtype() == first.dtype() && element.shape() == first.shape() &&
         element.data() == static_cast<const char*>(first.data()) + index * BytesOf(first);
}

const Tensor* TensorSequence::FindWritten(int64_t index) const {
  const void* tree = index < Capacity(levels_) ? root_.get() : nullptr;
  for (int levels = levels_; tree && levels > 0; --levels) {
    tree = AsBranch(tree)[ChildFor(index, levels)].get();
  }
  return tree ? &AsElement(tree) : nullptr;
}

Tensor TensorSequence::Get(int64_t index) const {
  NoteWork(kReadNanoseconds);
  if (const Tensor* written = FindWritten(index)) return *written;
  return index < num_rows_ ? RowAt(index) : Tensor();
}

void TensorSequence::Set(int64_t index, Tensor element) {
  NoteWork(kWriteNanoseconds);
  if (IsNextRow(index, element)) {
    if (index == 0) first_row_ = MakeNode<Tensor>(std::move(element));
    ++num_rows_;
    return;
  }
  for (; index >= Capacity(levels_); ++levels_) {
    if (root_) root_ = MakeNode<Branch>(Branch{root_});
  }
  tier_ = std::max(tier_, TierOf(element));
  num_writes_ += FindWritten(index) == nullptr;
  SetLeaf(root_, levels_, index, MakeNode<Leaf>(std::move(element)));
}

void TensorSequence::Append(Tensor element) {
  Set(size_, std::move(element));
  ++size_;
}

void TensorSequence::Resize(int64_t size) {
  if (size < size_) root_ = Truncated(root_, levels_, size);
  size_ = size;
  num_rows_ = std::min(num_rows_, size);
  if (num_rows_ == 0) first_row_ = nullptr;
  num_writes_ = std::min(num_writes_, size);
}

absl::Status TensorSequence::ForEach(Visitor visit) const {
  for (const int64_t i : Watched(num_rows_, kReadNanoseconds)) {
    if (!FindWritten(i)) RUNNEL_RETURN_IF_ERROR(visit(i, RowAt(i)));
  }
  return VisitLeaves(root_, levels_, 0, visit);
}

absl::Status TensorSequence::ForEachShape(Visitor visit) const {
  int64_t row = 0;
  while (row < num_rows_ && FindWritten(row)) NoteStep(row++);
  if (row < num_rows_) RUNNEL_RETURN_IF_ERROR(visit(row, RowAt(row)));
  return VisitLeaves(root_, levels_, 0, visit);
}

Tensor Rows(const Tensor& tensor, int64_t begin, int64_t count) {
  TensorShape shape = tensor.shape();
  shape.set_dim(0, count);
  return Part(tensor, begin, shape);
}

Tensor Row(const Tensor& tensor, int64_t index) {
  return Part(tensor, index, TensorShape(tensor.shape().Subshape(1)));
}

}  // namespace runnel::internal
