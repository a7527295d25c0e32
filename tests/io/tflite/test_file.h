// A small .tflite file that a test can spoil in one place.
#pragma once

#include <string>
#include <vector>

#include "runnel/io/tflite/schema_generated.h"

namespace runnel::internal::tflite {

struct TestTensor {
  std::string name;
  std::vector<int32_t> shape;
  schema::TensorType type = schema::TensorType::FLOAT32;
  uint32_t buffer = 0;
  std::vector<float> scales;
  std::vector<int64_t> zero_points;
  int axis = 0;
  std::vector<int32_t> signature;
  // If there are any, the tensor is a matrix of compressed sparse rows.
  std::vector<int32_t> segments, columns;
};

struct TestOperator {
  schema::Builtin code;
  std::vector<int32_t> inputs, outputs;
  int callee = 0;  // Of IF.
  std::string custom_name;
  std::vector<uint8_t> custom_options;
};

struct TestSubgraph {
  std::vector<TestTensor> tensors;
  std::vector<TestOperator> operators;
  std::vector<int32_t> inputs, outputs;
};

struct TestBuffer {
  std::vector<uint8_t> data;
  uint64_t offset = 0, size = 0;
};

// Its keys are "in" and "out".
struct TestSignature {
  std::string key;
  uint32_t subgraph, input, output;
};

struct TestFile {
  std::string Bytes() const;

  std::vector<TestSubgraph> subgraphs;
  std::vector<TestBuffer> buffers = {{}};
  std::vector<TestSignature> signatures;
};

// From "x:0" to "a;b:1", in int8, with a scale for each of its two units.
TestFile QuantizedDenseLayer();

}  // namespace runnel::internal::tflite
