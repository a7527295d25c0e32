#pragma once

#include <atomic>
#include <string>
#include <utility>

#include "runnel/ops/kernel/resource.h"

namespace runnel::internal {

// A map from integers or strings to tensors of one type and shape. Thread-safe: lookups run side by
// side, and each call sees or makes a change whole. A call that is refused changes nothing.
class LookupTable : public Resource {
 public:
  static constexpr const char* kKind = "a lookup table";

  struct Spec {
    std::string name;
    DataType key_type;  // int32, int64 or string.
    DataType value_type;
    TensorShape value_shape;
    // A table that is not mutable is filled once, and cannot be read before.
    bool is_mutable;
    TensorShape key_shape;  // A scalar, or in a DenseTable perhaps a vector.
  };

  // Elements that need not lie in a Tensor.
  struct Array {
    DataType type;
    const TensorShape& shape;
    const void* data;
  };

  std::string Describe() const override;
  const Spec& spec() const { return spec_; }
  // The shape of the values that go with keys of this type and shape.
  absl::StatusOr<TensorShape> ShapeOfValues(DataType key_type, const TensorShape& keys) const;

  virtual int64_t Size() const = 0;

  // Writes the value of each key to output 0, which the caller has given the ShapeOfValues. An
  // absent key gets `defaults`, which are one value or one for each key. As in TensorFlow, only a
  // mutable Table reads more than the first of those.
  virtual absl::Status Find(const KernelContext& c, const Array& keys,
                            const Array& defaults) const = 0;

  // Replaces all that a mutable table holds. Another may be filled again only with the same pairs,
  // and may not have a key with two values.
  virtual absl::Status Import(const Tensor& keys, const Tensor& values) = 0;
  // What Import takes, in an order that depends only on the calls so far.
  virtual absl::Status Export(Tensor& keys, Tensor& values) const = 0;

  // These need a mutable table. The last value for a key wins, and an absent key needs no removing.
  virtual absl::Status Insert(const Tensor& keys, const Tensor& values) = 0;
  virtual absl::Status Remove(const Tensor& keys) = 0;

  // Why a model's loader could not fill the table. Until an import, its ops fail with this rather
  // than work on an empty table. It may be set only while nothing else uses the table.
  void SetFault(absl::Status reason);
  void ClearFault() { has_fault_ = false; }
  absl::Status fault() const { return has_fault_ ? fault_ : absl::OkStatus(); }

 protected:
  explicit LookupTable(Spec spec) : spec_(std::move(spec)) {}

  absl::Status CheckPairs(const Tensor& keys, const Tensor& values) const;
  absl::Status CheckDefaults(const Array& keys, const Array& defaults) const;

  const Spec spec_;

 private:
  absl::Status fault_;
  std::atomic<bool> has_fault_ = false;
};

}  // namespace runnel::internal
