// DataType, and the C++ type of each.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "runnel/base/status.h"
#include "runnel/proto/types.pb.h"
#include "runnel/tensor/element_types.h"

// Calls X(C++ type, DataType) for each type that a Tensor can hold, handles aside.
#define RUNNEL_INTERNAL_FOR_EACH_TYPE(X) \
  X(float, DT_FLOAT)                     \
  X(double, DT_DOUBLE)                   \
  X(half, DT_HALF)                       \
  X(bfloat16, DT_BFLOAT16)               \
  X(int8_t, DT_INT8)                     \
  X(int16_t, DT_INT16)                   \
  X(int32_t, DT_INT32)                   \
  X(int64_t, DT_INT64)                   \
  X(uint8_t, DT_UINT8)                   \
  X(uint16_t, DT_UINT16)                 \
  X(uint32_t, DT_UINT32)                 \
  X(uint64_t, DT_UINT64)                 \
  X(bool, DT_BOOL)                       \
  X(complex64, DT_COMPLEX64)             \
  X(complex128, DT_COMPLEX128)           \
  X(qint8, DT_QINT8)                     \
  X(quint8, DT_QUINT8)                   \
  X(qint16, DT_QINT16)                   \
  X(quint16, DT_QUINT16)                 \
  X(qint32, DT_QINT32)                   \
  X(std::string, DT_STRING)

namespace runnel {

using DataTypeVector = std::vector<DataType>;

// DataTypeToEnum<float>::value is DT_FLOAT, and EnumToDataType<DT_FLOAT>::Type is float.
template <typename T>
struct DataTypeToEnum {};
template <DataType kType>
struct EnumToDataType {};

#define RUNNEL_INTERNAL_MATCH(T, ENUM)              \
  template <>                                       \
  struct DataTypeToEnum<T> {                        \
    static constexpr DataType value = ENUM;         \
    static constexpr DataType v() { return value; } \
  };                                                \
  template <>                                       \
  struct EnumToDataType<ENUM> {                     \
    using Type = T;                                 \
  };
RUNNEL_INTERNAL_FOR_EACH_TYPE(RUNNEL_INTERNAL_MATCH)
#undef RUNNEL_INTERNAL_MATCH

// "float", "int32", "string": the spelling of op signatures and of messages.
std::string DataTypeString(DataType type);
// The inverse, which also takes NumPy's "float16", "float32" and "float64". False if unknown.
bool DataTypeFromString(absl::string_view name, DataType* type);

// The bytes of one element; 0 for strings, handles, and types that a Tensor cannot hold.
int DataTypeSize(DataType type);

bool DataTypeIsFloating(DataType type);
bool DataTypeIsComplex(DataType type);
bool DataTypeIsInteger(DataType type);
bool DataTypeIsUnsigned(DataType type);
bool DataTypeIsQuantized(DataType type);

// DT_FLOAT for DT_FLOAT_REF, and so on. Other types are returned as they are.
DataType BaseType(DataType type);

namespace internal {

template <>
inline void AppendName(std::string& text, DataType value) {
  text += DataTypeString(value);
}

}  // namespace internal
}  // namespace runnel
