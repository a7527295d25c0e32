// A sparse tensor is a tree. Each level stands for an axis, or for the position inside a block
// along an axis, and lists either all its positions or those that each parent has.
#include "runnel/io/tflite/sparse.h"

#include <cstring>
#include <vector>

namespace runnel::internal::tflite {
namespace {

struct Level {
  int64_t size = 0;
  int64_t stride = 0;  // In the dense tensor, in elements.
  bool is_compressed = false;
  // The children of parent p are indices[segments[p]] up to indices[segments[p + 1]].
  std::vector<int32_t> segments, indices;
};

std::vector<int32_t> ReadList(schema::IndexList kind, const void* table, Allowance& allowance) {
  const auto widened = [&](const auto* list) {
    const auto values = Numbers(OrDefaults(list).values());
    allowance.Spend(values.size(), sizeof(int32_t));
    return std::vector<int32_t>(values.begin(), values.end());
  };
  switch (kind) {
    case schema::IndexList::Int32List:
      return widened(static_cast<const schema::Int32List*>(table));
    case schema::IndexList::Uint16List:
      return widened(static_cast<const schema::Uint16List*>(table));
    case schema::IndexList::Uint8List:
      return widened(static_cast<const schema::Uint8List*>(table));
    default:
      Refuse("a compressed level of a sparse tensor lacks its segments or its indices");
  }
}

std::vector<Level> ReadLevels(const schema::Sparsity& sparsity, const TensorShape& shape,
                              Allowance& allowance) {
  const auto order = Numbers(sparsity.traversal_order());
  const auto blocked_axes = Numbers(sparsity.block_map());
  const auto& tables = List(sparsity.levels());
  const size_t rank = shape.rank(), count = rank + blocked_axes.size();
  if (rank == 0 || blocked_axes.size() > rank || order.size() != count || tables.size() != count) {
    Refuse("a sparse tensor of shape ", shape, " with ", blocked_axes.size(), " blocked axes has ",
           tables.size(), " levels, and ", order.size(), " in its traversal order");
  }
  allowance.Spend(count, sizeof(Level));
  std::vector<int> level_of(count, -1);
  for (size_t i = 0; i < count; ++i) {
    CheckIndex("sparse axis", order[i], count);
    if (std::exchange(level_of[order[i]], i) >= 0) {
      Refuse("the traversal order has axis ", order[i], " twice");
    }
  }
  std::vector<Level> levels(count);
  for (size_t axis = 0; axis < rank; ++axis) {
    levels[level_of[axis]] = {.size = shape.dim(axis), .stride = shape.Count(axis + 1)};
  }
  for (size_t i = 0; i < blocked_axes.size(); ++i) {
    CheckIndex("axis", blocked_axes[i], rank);
    Level& outer = levels[level_of[blocked_axes[i]]];
    const int64_t block = tables[level_of[rank + i]]->dense_size();
    if (block <= 0 || outer.size % block != 0) {
      Refuse("blocks of ", block, " do not divide an axis of ", outer.size);
    }
    levels[level_of[rank + i]] = {.size = block, .stride = outer.stride};
    outer.size /= block;
    outer.stride *= block;
  }
  for (size_t i = 0; i < count; ++i) {
    const schema::SparseLevel& table = *tables[i];
    if (!table.is_compressed()) continue;
    levels[i].is_compressed = true;
    levels[i].segments = ReadList(table.segments_type(), table.segments(), allowance);
    levels[i].indices = ReadList(table.indices_type(), table.indices(), allowance);
  }
  return levels;
}

// Where the children of `parents`, which are places in the dense tensor, lie in it.
std::vector<int64_t> Children(const std::vector<int64_t>& parents, const Level& level,
                              Allowance& allowance) {
  std::vector<int64_t> children;
  if (!level.is_compressed) {
    allowance.Spend(parents.size(), level.size * sizeof(int64_t));
    children.resize(parents.size() * level.size);
    int64_t* child = children.data();
    for (const int64_t parent : parents) {
      for (int64_t i = 0; i < level.size; ++i) *child++ = parent + i * level.stride;
    }
    return children;
  }
  if (level.segments.size() <= parents.size()) {
    Refuse("a sparse level has ", level.segments.size(), " segments for ", parents.size(), " rows");
  }
  allowance.Spend(level.indices.size(), sizeof(int64_t));
  children.reserve(level.indices.size());
  for (size_t p = 0; p < parents.size(); ++p) {
    const int64_t begin = level.segments[p], end = level.segments[p + 1];
    if (begin < 0 || end < begin || end > std::ssize(level.indices)) {
      Refuse("a sparse row goes from ", begin, " to ", end, " of ", level.indices.size(),
             " indices");
    }
    for (int64_t i = begin; i < end; ++i) {
      CheckIndex("sparse position", level.indices[i], level.size);
      children.push_back(parents[p] + level.indices[i] * level.stride);
    }
  }
  return children;
}

}  // namespace

std::string Densify(const schema::Sparsity& sparsity, const TensorShape& shape,
                    size_t element_bytes, absl::string_view values, Allowance& allowance) {
  allowance.Spend(shape.num_elements(), element_bytes);
  if (shape.num_elements() == 0) return {};
  std::vector<int64_t> places = {0};
  for (const Level& level : ReadLevels(sparsity, shape, allowance)) {
    places = Children(places, level, allowance);
  }
  if (places.size() * element_bytes != values.size()) {
    Refuse("a sparse tensor has ", places.size(), " positions, but ", values.size(),
           " bytes of values");
  }
  std::string dense(shape.num_elements() * element_bytes, '\0');
  const char* value = values.data();
  for (const int64_t place : places) {
    std::memcpy(&dense[place * element_bytes], value, element_bytes);
    value += element_bytes;
  }
  return dense;
}

}  // namespace runnel::internal::tflite
