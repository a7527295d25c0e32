// A node's attrs in memory. attr_proto.h converts them to and from AttrValue.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runnel/tensor/tensor.h"

namespace runnel {

class AttrValue;

enum class AttrKind : uint8_t {
  kNone,
  kString,
  kInt,
  kFloat,
  kBool,
  kType,
  kShape,
  kTensor,
  kFunc,
  kStringList,
  kIntList,
  kFloatList,
  kBoolList,
  kTypeList,
  kShapeList,
  kTensorList,
  kFuncList,
};

// "int", "list(type)": the spelling of op signatures.
absl::string_view AttrKindString(AttrKind kind);

// One immutable value, cheap to copy. Asked for another kind, it gives zero or an empty value.
class Attribute {
 public:
  Attribute() = default;
  template <std::integral T>
  Attribute(T value)
      : kind_(std::is_same_v<T, bool> ? AttrKind::kBool : AttrKind::kInt), number_(value) {}
  Attribute(float value) : kind_(AttrKind::kFloat), number_(std::bit_cast<int32_t>(value)) {}
  Attribute(double value) : Attribute(static_cast<float>(value)) {}
  Attribute(DataType value) : kind_(AttrKind::kType), number_(value) {}
  Attribute(std::string value);
  Attribute(absl::string_view value) : Attribute(std::string(value)) {}
  Attribute(const char* value) : Attribute(std::string(value)) {}
  Attribute(PartialShape value);
  Attribute(const TensorShape& value) : Attribute(PartialShape(value)) {}
  Attribute(Tensor value);
  Attribute(std::vector<std::string> values);
  Attribute(std::vector<int64_t> values);
  Attribute(const Dims& values) : Attribute(std::vector<int64_t>(values.begin(), values.end())) {}
  Attribute(std::vector<float> values);
  Attribute(std::vector<bool> values);
  Attribute(std::vector<DataType> values);
  Attribute(std::vector<PartialShape> values);
  Attribute(std::vector<Tensor> values);

  // A value kept as it is stored: a function, or a tensor that is expanded only if it is needed.
  static Attribute Stored(AttrKind kind, std::shared_ptr<const AttrValue> proto);
  // Null unless the value was made by Stored.
  const AttrValue* stored() const;

  AttrKind kind() const { return kind_; }
  // As kind() == `kind`, except that an empty list is a list of any kind.
  bool Is(AttrKind kind) const;
  // The length of a list; -1 for other kinds.
  int64_t list_size() const { return kind_ >= AttrKind::kStringList ? number_ : -1; }

  int64_t Int() const { return Number(AttrKind::kInt); }
  float Float() const { return std::bit_cast<float, int32_t>(Number(AttrKind::kFloat)); }
  bool Bool() const { return Number(AttrKind::kBool); }
  DataType Type() const { return static_cast<DataType>(Number(AttrKind::kType)); }
  const std::string& String() const;
  const PartialShape& Shape() const;
  const Tensor& TensorValue() const;
  const std::vector<std::string>& Strings() const;
  const std::vector<int64_t>& Ints() const;
  const std::vector<float>& Floats() const;
  const std::vector<bool>& Bools() const;
  const std::vector<DataType>& Types() const;
  const std::vector<PartialShape>& Shapes() const;
  const std::vector<Tensor>& Tensors() const;

  // Floats and tensors are equal if their bits are.
  bool operator==(const Attribute& other) const;
  // As in an op signature: 3, true, "SAME", DT_FLOAT, [1, 1].
  std::string DebugString() const;

 private:
  int64_t Number(AttrKind kind) const { return kind == kind_ ? number_ : 0; }
  template <typename T>
  const T& Object(AttrKind kind) const;
  template <typename T>
  void SetList(AttrKind kind, std::vector<T> values);

  AttrKind kind_ = AttrKind::kNone;
  bool is_stored_ = false;
  int64_t number_ = 0;  // A scalar's bits, or a list's length.
  std::shared_ptr<const void> object_;
};

// Attrs by name. A node has few, so they are searched in order.
class AttrMap {
 public:
  using Entry = std::pair<std::string, Attribute>;

  AttrMap();
  AttrMap(std::initializer_list<Entry> entries);
  AttrMap(const AttrMap& other);
  AttrMap(AttrMap&& other) noexcept;
  AttrMap& operator=(const AttrMap& other);
  AttrMap& operator=(AttrMap&& other) noexcept;
  ~AttrMap();

  // Adds the attr, or replaces its value.
  void Set(absl::string_view name, Attribute value);
  void reserve(size_t count) { entries_.reserve(count); }

  // Null if absent.
  const Attribute* Find(absl::string_view name) const;
  // An empty Attribute if absent. In a shape function or a kernel, every attr of the op's signature
  // is present, of the right kind, and among its allowed values: `attrs["axis"].Int()` is safe.
  const Attribute& operator[](absl::string_view name) const;

  size_t size() const { return entries_.size(); }
  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }

 private:
  std::vector<Entry> entries_;
};

// Reads an attr, or says that it is absent or of another kind. T is bool, int32_t, int64_t, float,
// DataType, std::string, TensorShape, PartialTensorShape, Tensor, or a std::vector of one of them.
template <typename T>
absl::Status GetNodeAttr(const AttrMap& attrs, absl::string_view name, T* value);

}  // namespace runnel
