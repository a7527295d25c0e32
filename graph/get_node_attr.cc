// GetNodeAttr, for each type that it reads.

#include <limits>

#include "runnel/base/errors.h"
#include "runnel/graph/attr.h"
#include "runnel/graph/graphdef/attr_proto.h"

namespace runnel {
namespace {

// How a T is held in an Attribute, alone and in a list.
template <typename T>
struct Held;

#define RUNNEL_HELD(T, kind, One, Many)                                         \
  template <>                                                                   \
  struct Held<T> {                                                              \
    static constexpr AttrKind kKind = AttrKind::kind;                           \
    static constexpr AttrKind kListKind = AttrKind::kind##List;                 \
    static auto Get(const Attribute& value) { return value.One(); }             \
    static const auto& GetList(const Attribute& value) { return value.Many(); } \
  };
RUNNEL_HELD(bool, kBool, Bool, Bools)
RUNNEL_HELD(int32_t, kInt, Int, Ints)
RUNNEL_HELD(int64_t, kInt, Int, Ints)
RUNNEL_HELD(float, kFloat, Float, Floats)
RUNNEL_HELD(DataType, kType, Type, Types)
RUNNEL_HELD(std::string, kString, String, Strings)
RUNNEL_HELD(TensorShape, kShape, Shape, Shapes)
RUNNEL_HELD(PartialShape, kShape, Shape, Shapes)
RUNNEL_HELD(Tensor, kTensor, TensorValue, Tensors)
#undef RUNNEL_HELD

absl::StatusOr<Attribute> FindOfKind(const AttrMap& attrs, absl::string_view name, AttrKind kind) {
  const Attribute* found = attrs.Find(name);
  if (!found) return internal::Error(absl::StatusCode::kNotFound, "no attr \"", name, "\"");
  if (!found->Is(kind)) {
    return InvalidArgument("attr \"", name, "\" holds ", AttrKindString(found->kind()), ", not ",
                           AttrKindString(kind));
  }
  return internal::Expanded(*found);
}

template <typename T, typename Stored>
absl::Status CheckFits(const Stored& stored, absl::string_view name) {
  bool fits = true;
  if constexpr (std::is_same_v<T, int32_t>) fits = std::in_range<int32_t>(stored);
  if constexpr (std::is_same_v<T, TensorShape>) fits = stored.IsFullyDefined();
  if (fits) return absl::OkStatus();
  return InvalidArgument("attr \"", name, "\" is ", stored, ", which does not fit ",
                         std::is_same_v<T, int32_t> ? "an int32" : "a TensorShape");
}

template <typename T>
absl::Status Read(const AttrMap& attrs, absl::string_view name, T* value) {
  RUNNEL_ASSIGN_OR_RETURN(const Attribute attribute, FindOfKind(attrs, name, Held<T>::kKind));
  RUNNEL_RETURN_IF_ERROR(CheckFits<T>(Held<T>::Get(attribute), name));
  *value = static_cast<T>(Held<T>::Get(attribute));
  return absl::OkStatus();
}

template <typename T>
absl::Status Read(const AttrMap& attrs, absl::string_view name, std::vector<T>* values) {
  RUNNEL_ASSIGN_OR_RETURN(const Attribute attribute, FindOfKind(attrs, name, Held<T>::kListKind));
  const auto& list = Held<T>::GetList(attribute);
  for (const auto& element : list) RUNNEL_RETURN_IF_ERROR(CheckFits<T>(element, name));
  *values = std::vector<T>(list.begin(), list.end());
  return absl::OkStatus();
}

}  // namespace

template <typename T>
absl::Status GetNodeAttr(const AttrMap& attrs, absl::string_view name, T* value) {
  return Read(attrs, name, value);
}

#define RUNNEL_INSTANTIATE(T)                                               \
  template absl::Status GetNodeAttr(const AttrMap&, absl::string_view, T*); \
  template absl::Status GetNodeAttr(const AttrMap&, absl::string_view, std::vector<T>*);
RUNNEL_INSTANTIATE(bool)
RUNNEL_INSTANTIATE(int32_t)
RUNNEL_INSTANTIATE(int64_t)
RUNNEL_INSTANTIATE(float)
RUNNEL_INSTANTIATE(DataType)
RUNNEL_INSTANTIATE(std::string)
RUNNEL_INSTANTIATE(TensorShape)
RUNNEL_INSTANTIATE(PartialShape)
RUNNEL_INSTANTIATE(Tensor)
#undef RUNNEL_INSTANTIATE

}  // namespace runnel
