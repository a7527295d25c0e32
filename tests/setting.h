#pragma once

#include <cstdint>
#include <cstdlib>
#include <string>

namespace runnel::test {

// The number in the environment variable `name`, such as RUNNEL_SEED, or else `otherwise`.
inline int64_t Setting(const char* name, int64_t otherwise) {
  const char* const text = std::getenv(name);
  return text ? std::stoll(text) : otherwise;
}

}  // namespace runnel::test
