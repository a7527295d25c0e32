#include "runnel/tensor/data_type.h"

#include <algorithm>
#include <iterator>

#include "absl/strings/str_cat.h"
#include "runnel/tensor/runtime_types.h"

namespace runnel {
namespace {

constexpr int kRefOffset = DT_FLOAT_REF - DT_FLOAT;

// Indexed by DataType. Protobuf's own names would need its reflection, which is slow to start.
constexpr absl::string_view kNames[] = {"invalid",
                                        "float",
                                        "double",
                                        "int32",
                                        "uint8",
                                        "int16",
                                        "int8",
                                        "string",
                                        "complex64",
                                        "int64",
                                        "bool",
                                        "qint8",
                                        "quint8",
                                        "qint32",
                                        "bfloat16",
                                        "qint16",
                                        "quint16",
                                        "uint16",
                                        "complex128",
                                        "half",
                                        "resource",
                                        "variant",
                                        "uint32",
                                        "uint64",
                                        "float8_e5m2",
                                        "float8_e4m3fn",
                                        "float8_e4m3fnuz",
                                        "float8_e4m3b11fnuz",
                                        "float8_e5m2fnuz",
                                        "int4",
                                        "uint4"};
constexpr int kNameCount = std::size(kNames);

}  // namespace

std::string DataTypeString(DataType type) {
  if (BaseType(type) != type) return DataTypeString(BaseType(type)) + "_ref";
  if (type >= 0 && type < kNameCount) return std::string(kNames[type]);
  return absl::StrCat("type #", static_cast<int>(type));
}

bool DataTypeFromString(absl::string_view name, DataType* type) {
  if (name == "float16") name = "half";
  if (name == "float32") name = "float";
  if (name == "float64") name = "double";
  const auto* found = std::find(kNames + 1, std::end(kNames), name);
  if (found == std::end(kNames)) return false;
  *type = static_cast<DataType>(found - kNames);
  return true;
}

int DataTypeSize(DataType type) {
  return internal::IsPlain(type) ? internal::ElementBytes(type) : 0;
}

bool DataTypeIsFloating(DataType type) {
  return type == DT_FLOAT || type == DT_DOUBLE || type == DT_HALF || type == DT_BFLOAT16;
}

bool DataTypeIsComplex(DataType type) { return type == DT_COMPLEX64 || type == DT_COMPLEX128; }

bool DataTypeIsInteger(DataType type) {
  return type == DT_INT8 || type == DT_INT16 || type == DT_INT32 || type == DT_INT64 ||
         DataTypeIsUnsigned(type);
}

bool DataTypeIsUnsigned(DataType type) {
  return type == DT_UINT8 || type == DT_UINT16 || type == DT_UINT32 || type == DT_UINT64;
}

bool DataTypeIsQuantized(DataType type) {
  return type == DT_QINT8 || type == DT_QUINT8 || type == DT_QINT16 || type == DT_QUINT16 ||
         type == DT_QINT32;
}

DataType BaseType(DataType type) {
  const bool is_ref = type > kRefOffset && type < kRefOffset + kNameCount;
  return is_ref ? static_cast<DataType>(type - kRefOffset) : type;
}

}  // namespace runnel
