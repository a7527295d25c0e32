// TensorFlow's names for basic types, and its small macros.
//
// Runnel's names enter namespace tensorflow one by one. A using-directive would make those that
// differ here, such as Session and ops, ambiguous after `using namespace tensorflow`.
#pragma once

#include <cstdint>
#include <mutex>
#include <shared_mutex>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "runnel/tensor/data_type.h"

#define TF_MUST_USE_RESULT __attribute__((warn_unused_result))
#define TF_ATTRIBUTE_UNUSED __attribute__((unused))
#define TF_PREDICT_TRUE(x) (__builtin_expect(!!(x), 1))
#define TF_PREDICT_FALSE(x) (__builtin_expect(!!(x), 0))
#define TF_GUARDED_BY(mutex)
#define TF_DISALLOW_COPY_AND_ASSIGN(Class) \
  Class(const Class&) = delete;            \
  void operator=(const Class&) = delete

// Each calls m(T) for its types.
#define TF_CALL_float(m) m(float)
#define TF_CALL_double(m) m(double)
#define TF_CALL_half(m) m(::runnel::half)
#define TF_CALL_bfloat16(m) m(::runnel::bfloat16)
#define TF_CALL_int8(m) m(::int8_t)
#define TF_CALL_int16(m) m(::int16_t)
#define TF_CALL_int32(m) m(::int32_t)
#define TF_CALL_int64(m) m(::int64_t)
#define TF_CALL_uint8(m) m(::uint8_t)
#define TF_CALL_uint16(m) m(::uint16_t)
#define TF_CALL_uint32(m) m(::uint32_t)
#define TF_CALL_uint64(m) m(::uint64_t)
#define TF_CALL_bool(m) m(bool)
#define TF_CALL_complex64(m) m(::runnel::complex64)
#define TF_CALL_complex128(m) m(::runnel::complex128)
#define TF_CALL_tstring(m) m(::std::string)
// clang-format off
#define TF_CALL_INTEGRAL_TYPES(m)                                    \
  TF_CALL_int8(m) TF_CALL_int16(m) TF_CALL_int32(m) TF_CALL_int64(m) \
  TF_CALL_uint8(m) TF_CALL_uint16(m) TF_CALL_uint32(m) TF_CALL_uint64(m)
#define TF_CALL_FLOAT_TYPES(m) TF_CALL_half(m) TF_CALL_bfloat16(m) TF_CALL_float(m) TF_CALL_double(m)
#define TF_CALL_REAL_NUMBER_TYPES(m) TF_CALL_INTEGRAL_TYPES(m) TF_CALL_FLOAT_TYPES(m)
#define TF_CALL_COMPLEX_TYPES(m) TF_CALL_complex64(m) TF_CALL_complex128(m)
#define TF_CALL_NUMBER_TYPES(m) TF_CALL_REAL_NUMBER_TYPES(m) TF_CALL_COMPLEX_TYPES(m)
#define TF_CALL_POD_TYPES(m) TF_CALL_NUMBER_TYPES(m) TF_CALL_bool(m)
#define TF_CALL_ALL_TYPES(m) TF_CALL_POD_TYPES(m) TF_CALL_tstring(m)
// clang-format on

namespace tensorflow {

using std::string;
using tstring = std::string;
using StringPiece = absl::string_view;

using int8 = int8_t;
using int16 = int16_t;
using int32 = int32_t;
using int64 = int64_t;
using uint8 = uint8_t;
using uint16 = uint16_t;
using uint32 = uint32_t;
using uint64 = uint64_t;
using runnel::bfloat16, runnel::complex64, runnel::complex128;
using runnel::qint8, runnel::quint8, runnel::qint16, runnel::quint16, runnel::qint32;

inline constexpr int32 kint32min = INT32_MIN;
inline constexpr int32 kint32max = INT32_MAX;
inline constexpr int64 kint64min = INT64_MIN;
inline constexpr int64 kint64max = INT64_MAX;

using runnel::DataType;
using enum runnel::DataType;
using runnel::BaseType, runnel::DataType_Name, runnel::DataTypeFromString, runnel::DataTypeString;
using runnel::DataTypeIsFloating, runnel::DataTypeIsInteger, runnel::DataTypeIsQuantized;
using runnel::DataTypeIsUnsigned, runnel::DataTypeSize, runnel::DataTypeToEnum;
using runnel::DataTypeVector, runnel::EnumToDataType;
using DataTypeSlice = absl::Span<const DataType>;

using mutex = std::shared_mutex;
using mutex_lock = std::unique_lock<mutex>;
using tf_shared_lock = std::shared_lock<mutex>;

namespace gtl {

template <typename T>
using ArraySlice = absl::Span<const T>;
template <typename T>
using MutableArraySlice = absl::Span<T>;
using absl::InlinedVector;

}  // namespace gtl
}  // namespace tensorflow
