// Small random changes to bytes, and to messages field by field.
#pragma once

#include <cstdint>
#include <functional>
#include <iterator>
#include <random>
#include <string>
#include <utility>

#include "google/protobuf/message.h"

namespace runnel::fuzz {

// With the same seed and the same calls, it makes the same changes.
class Mutator {
 public:
  using ByteMutation = std::function<std::string(std::string)>;

  // `bytes` takes the place of a blind change to bytes: libFuzzer's own learns from comparisons.
  explicit Mutator(uint64_t seed, ByteMutation bytes = nullptr)
      : random_(seed), bytes_(std::move(bytes)) {}

  int Below(size_t limit) { return static_cast<int>(random_() % limit); }
  bool OneIn(int count) { return Below(count) == 0; }
  // `choices` is not empty.
  template <typename Choices>
  const auto& Pick(const Choices& choices) {
    return *std::next(std::begin(choices), Below(std::size(choices)));
  }

  // Near `old`, small, or at the edge of a type.
  int64_t Integer(int64_t old);
  double Real();
  std::string Bytes(std::string bytes);
  // Changes, adds, removes or moves one value, at any depth.
  void Change(google::protobuf::Message& message);
  // A few such changes to `bytes`, read as `message`; or a change to the bytes themselves.
  std::string BytesOf(google::protobuf::Message&& message, std::string bytes);

 private:
  std::mt19937_64 random_;
  ByteMutation bytes_;
};

// Binary, with equal bytes for equal messages. Neither logs.
bool Parse(const std::string& bytes, google::protobuf::Message& message);
std::string Serialize(const google::protobuf::Message& message);

}  // namespace runnel::fuzz
