#pragma once

#include <string>
#include <utility>

#include "runnel/base/errors.h"
#include "runnel/io/checkpoint/checkpoint_reader.h"
#include "runnel/ops/kernel/stored_value.h"

namespace runnel::internal {

// A variable's value that is still in a checkpoint, whose files it keeps open.
class UnreadValue final : public StoredValue {
 public:
  UnreadValue(DataType type, TensorShape shape, CheckpointReader reader, std::string key)
      : StoredValue(type, std::move(shape)), reader_(std::move(reader)), key_(std::move(key)) {}

  absl::StatusOr<Tensor> Restore() const override {
    RUNNEL_ASSIGN_OR_RETURN(Tensor value, reader_.Read(key_));
    if (value.dtype() == type() && value.shape() == shape()) return value;
    return InvalidArgument("it is ", type(), shape(), ", but the checkpoint's \"", key_, "\" is ",
                           value.dtype(), value.shape());
  }

 private:
  CheckpointReader reader_;
  std::string key_;
};

// A variable's value that could not be restored. Reading it gives the reason.
class UnreadableValue final : public StoredValue {
 public:
  UnreadableValue(DataType type, TensorShape shape, absl::Status reason)
      : StoredValue(type, std::move(shape)), reason_(std::move(reason)) {}

  absl::StatusOr<Tensor> Restore() const override { return reason_; }

 private:
  absl::Status reason_;
};

}  // namespace runnel::internal
