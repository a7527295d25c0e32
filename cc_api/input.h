// What an op takes: an Output, a Tensor, or literals.
#pragma once

#include <initializer_list>
#include <optional>
#include <string_view>

#include "runnel/cc_api/output.h"

namespace runnel {
namespace internal {

template <typename T>
auto ElementForLiteral() {
  if constexpr (requires { DataTypeToEnum<T>::value; }) {
    return T();
  } else if constexpr (std::is_same_v<T, char>) {
    return int8_t();
  } else if constexpr (std::is_integral_v<T> && sizeof(T) == 8) {
    return std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>();
  } else if constexpr (std::is_convertible_v<const T&, std::string_view> ||
                       std::is_same_v<T, absl::string_view>) {
    return std::string();
  }
}

// The type of a tensor's elements, given that of a literal; void if there is none.
template <typename T>
using LiteralElement = decltype(ElementForLiteral<T>());

template <typename T>
concept Literal = !std::is_void_v<LiteralElement<T>>;

}  // namespace internal

class Input {
 public:
  // The value of a constant or a feed. The type comes from the literals (1.f is float, 1.0 double,
  // 1 int32, "a" string), and the shape from the nesting of braces. {} is a float vector.
  struct Initializer {
    template <internal::Literal T>
    Initializer(const T& value) : tensor(internal::LiteralElement<T>(value)) {}
    template <internal::Literal T>
    Initializer(const std::initializer_list<T>& values)
        : tensor(DataTypeToEnum<internal::LiteralElement<T>>::value,
                 {static_cast<int64_t>(values.size())}) {
      auto* element = static_cast<internal::LiteralElement<T>*>(tensor.data());
      for (const T& value : values) *element++ = internal::LiteralElement<T>(value);
    }
    Initializer(const std::initializer_list<Initializer>& rows);
    Initializer(const Tensor& value) : tensor(value), is_literal(false) {}

    // One value fills the shape; a list must have as many elements as the shape.
    template <internal::Literal T>
    Initializer(const T& value, const TensorShape& shape) : Initializer(value) {
      Reshape(shape);
    }
    template <internal::Literal T>
    Initializer(const std::initializer_list<T>& values, const TensorShape& shape)
        : Initializer(values) {
      Reshape(shape);
    }

    absl::Status status;  // What is wrong with the literals.
    Tensor tensor;
    // Literals may take the type that an op needs, if it holds them exactly. A Tensor never does.
    bool is_literal = true;

   private:
    void Reshape(const TensorShape& shape);
  };

  Input(const Output& output);
  template <internal::Literal T>
  Input(const T& value) : Input(Initializer(value)) {}
  Input(const std::initializer_list<Initializer>& rows);
  Input(const Initializer& value);
  Input(const Tensor& value);
  Input(const Input& other);
  Input& operator=(const Input& other);
  ~Input();

  // Null for a value, of which the op will make a constant.
  Node* node() const { return output_.node(); }
  int index() const { return output_.index(); }
  DataType data_type() const { return value_ ? value_->tensor.dtype() : output_.type(); }
  // Null for an Output.
  const Initializer* value() const { return value_ ? &*value_ : nullptr; }
  absl::Status status() const { return value_ ? value_->status : absl::OkStatus(); }
  Tensor tensor() const { return value_ ? value_->tensor : Tensor(); }

 private:
  Output output_;
  std::optional<Initializer> value_;
};

// What an op's list argument takes: {x, y, 1.f}, or a vector of Outputs or of Inputs.
class InputList {
 public:
  InputList(const OutputList& outputs);
  InputList(const std::vector<Input>& inputs);
  InputList(absl::Span<const Input> inputs);
  InputList(std::initializer_list<Input> inputs);
  // A template, so that a list of op wrappers has one meaning.
  template <std::same_as<Output> T>
  InputList(std::initializer_list<T> outputs) : InputList(OutputList(outputs)) {}

  size_t size() const { return inputs_.size(); }
  const Input* begin() const { return inputs_.data(); }
  const Input* end() const { return begin() + size(); }

 private:
  std::vector<Input> inputs_;
};

}  // namespace runnel
