// TensorFlow's LOG and CHECK. Messages go to standard error; a FATAL one, or a failed check, then
// ends the program. Where another library has defined LOG or CHECK already, that family stays its.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <sstream>
#include <string>
#include <type_traits>
#include <utility>

namespace tensorflow {

inline constexpr int INFO = 0;
inline constexpr int WARNING = 1;
inline constexpr int ERROR = 2;
inline constexpr int FATAL = 3;

namespace compat_internal {

// Prints its text when it is destroyed, unless TF_CPP_MIN_LOG_LEVEL is above its severity.
class LogMessage {
 public:
  LogMessage(const char* file, int line, int severity);
  ~LogMessage();

  std::ostream& stream() { return text_; }

 protected:
  void Print() const;

 private:
  std::ostringstream text_;
  int severity_;
};

class FatalMessage : public LogMessage {
 public:
  FatalMessage(const char* file, int line) : LogMessage(file, line, FATAL) {}
  [[noreturn]] ~FatalMessage();
};

// Gives both arms of a conditional the type void. & binds less tightly than <<.
struct Discard {
  void operator&(const std::ostream&) const {}
};

// TF_CPP_MAX_VLOG_LEVEL, or 0.
int MaxVlogLevel();

template <typename T>
concept Printable = requires(std::ostream& stream, const T& value) { stream << value; };

template <typename T>
void PrintOperand(std::ostream& stream, const T& value) {
  if constexpr (std::is_integral_v<T>) {
    stream << +value;
  } else if constexpr (Printable<T>) {
    stream << value;
  } else {
    stream << "(unprintable)";
  }
}

// Nothing if the comparison holds, and otherwise "(3 vs. 4)". Integers are compared by their
// values, whatever their signs.
template <typename A, typename B, typename Comparison>
std::optional<std::string> FailedComparison(const A& a, const B& b, Comparison holds) {
  if constexpr (std::is_integral_v<A> && std::is_integral_v<B>) {
    if (holds(std::cmp_greater(+a, +b) - std::cmp_less(+a, +b), 0)) return std::nullopt;
  } else {
    if (holds(a, b)) return std::nullopt;
  }
  std::ostringstream text;
  PrintOperand(text << "(", a);
  PrintOperand(text << " vs. ", b);
  return text.str() + ")";
}

template <typename T>
T&& NotNull(const char* file, int line, const char* expression, T&& pointer) {
  if (pointer == nullptr) FatalMessage(file, line).stream() << expression << " must not be null";
  return std::forward<T>(pointer);
}

}  // namespace compat_internal
}  // namespace tensorflow

#define RUNNEL_INTERNAL_LOG(severity) \
  ::tensorflow::compat_internal::LogMessage(__FILE__, __LINE__, ::tensorflow::severity).stream()
#define RUNNEL_INTERNAL_LOG_INFO RUNNEL_INTERNAL_LOG(INFO)
#define RUNNEL_INTERNAL_LOG_WARNING RUNNEL_INTERNAL_LOG(WARNING)
#define RUNNEL_INTERNAL_LOG_ERROR RUNNEL_INTERNAL_LOG(ERROR)
#define RUNNEL_INTERNAL_LOG_FATAL \
  ::tensorflow::compat_internal::FatalMessage(__FILE__, __LINE__).stream()
#define RUNNEL_INTERNAL_LOG_QFATAL RUNNEL_INTERNAL_LOG_FATAL

// What is streamed after it is evaluated only if `condition` holds.
#define RUNNEL_INTERNAL_STREAM_IF(condition, stream) \
  !(condition) ? (void)0 : ::tensorflow::compat_internal::Discard() & stream

// How often this place in the program has been reached before.
#define RUNNEL_INTERNAL_VISITS()          \
  [] {                                    \
    static ::std::atomic<int64_t> visits; \
    return visits++;                      \
  }()

#ifndef LOG
#define LOG(severity) RUNNEL_INTERNAL_LOG_##severity
#define LOG_IF(severity, condition) \
  RUNNEL_INTERNAL_STREAM_IF(condition, RUNNEL_INTERNAL_LOG_##severity)
#define LOG_EVERY_N(severity, n) LOG_IF(severity, (n) > 0 && RUNNEL_INTERNAL_VISITS() % (n) == 0)
#define LOG_FIRST_N(severity, n) LOG_IF(severity, RUNNEL_INTERNAL_VISITS() < (n))
#endif

#ifndef VLOG
#define VLOG_IS_ON(level) ((level) <= ::tensorflow::compat_internal::MaxVlogLevel())
#define VLOG(level) RUNNEL_INTERNAL_STREAM_IF(VLOG_IS_ON(level), RUNNEL_INTERNAL_LOG_INFO)
#endif

#ifndef CHECK
#define CHECK(...)                                                     \
  RUNNEL_INTERNAL_STREAM_IF(!(__VA_ARGS__), RUNNEL_INTERNAL_LOG_FATAL) \
      << "Check failed: " #__VA_ARGS__ " "

#define RUNNEL_INTERNAL_CHECK_OP(a, op, b)                                                     \
  while (const auto runnel_operands = ::tensorflow::compat_internal::FailedComparison(         \
             (a), (b),                                                                         \
             [](const auto& runnel_a, const auto& runnel_b) { return runnel_a op runnel_b; })) \
  RUNNEL_INTERNAL_LOG_FATAL << "Check failed: " #a " " #op " " #b " " << *runnel_operands << " "
#define CHECK_EQ(a, b) RUNNEL_INTERNAL_CHECK_OP(a, ==, b)
#define CHECK_NE(a, b) RUNNEL_INTERNAL_CHECK_OP(a, !=, b)
#define CHECK_LT(a, b) RUNNEL_INTERNAL_CHECK_OP(a, <, b)
#define CHECK_LE(a, b) RUNNEL_INTERNAL_CHECK_OP(a, <=, b)
#define CHECK_GT(a, b) RUNNEL_INTERNAL_CHECK_OP(a, >, b)
#define CHECK_GE(a, b) RUNNEL_INTERNAL_CHECK_OP(a, >=, b)

#define QCHECK CHECK
#define QCHECK_EQ CHECK_EQ
#define QCHECK_NE CHECK_NE
#define QCHECK_LT CHECK_LT
#define QCHECK_LE CHECK_LE
#define QCHECK_GT CHECK_GT
#define QCHECK_GE CHECK_GE

#define DCHECK RUNNEL_INTERNAL_IN_DEBUG CHECK
#define DCHECK_EQ RUNNEL_INTERNAL_IN_DEBUG CHECK_EQ
#define DCHECK_NE RUNNEL_INTERNAL_IN_DEBUG CHECK_NE
#define DCHECK_LT RUNNEL_INTERNAL_IN_DEBUG CHECK_LT
#define DCHECK_LE RUNNEL_INTERNAL_IN_DEBUG CHECK_LE
#define DCHECK_GT RUNNEL_INTERNAL_IN_DEBUG CHECK_GT
#define DCHECK_GE RUNNEL_INTERNAL_IN_DEBUG CHECK_GE
#endif

#ifndef CHECK_NOTNULL
#define CHECK_NOTNULL(pointer) \
  ::tensorflow::compat_internal::NotNull(__FILE__, __LINE__, #pointer, (pointer))
#endif

// With NDEBUG, the statement that follows is compiled but never run.
#ifdef NDEBUG
#define RUNNEL_INTERNAL_IN_DEBUG while (false)
#else
#define RUNNEL_INTERNAL_IN_DEBUG
#endif
