#include "tests/io/tflite/test_file.h"

namespace runnel::internal::tflite {
namespace {

using flatbuffers::FlatBufferBuilder;
using flatbuffers::Offset;

template <typename Item, typename Write>
auto WriteEach(const std::vector<Item>& items, const Write& write) {
  std::vector<decltype(write(items[0]))> offsets;
  offsets.reserve(items.size());
  for (const Item& item : items) offsets.push_back(write(item));
  return offsets;
}

Offset<schema::Sparsity> WriteSparsity(FlatBufferBuilder& b, const TestTensor& tensor) {
  if (tensor.segments.empty()) return 0;
  constexpr auto kKind = schema::IndexList::Int32List;
  const auto segments = schema::CreateInt32ListDirect(b, &tensor.segments).Union();
  const auto columns = schema::CreateInt32ListDirect(b, &tensor.columns).Union();
  const std::vector levels = {
      schema::CreateSparseLevel(b, false, tensor.shape[0]),
      schema::CreateSparseLevel(b, true, 0, kKind, segments, kKind, columns)};
  const std::vector order = {0, 1};
  return schema::CreateSparsityDirect(b, &order, nullptr, &levels);
}

Offset<schema::Tensor> WriteTensor(FlatBufferBuilder& b, const TestTensor& tensor) {
  const auto quantization = schema::CreateQuantizationDirect(b, nullptr, nullptr, &tensor.scales,
                                                             &tensor.zero_points, 0, tensor.axis);
  const auto sparsity = WriteSparsity(b, tensor);
  return schema::CreateTensorDirect(b, &tensor.shape, tensor.type, tensor.buffer,
                                    tensor.name.c_str(), quantization, false, sparsity,
                                    &tensor.signature);
}

}  // namespace

std::string TestFile::Bytes() const {
  FlatBufferBuilder b;
  std::vector<Offset<schema::OperatorCode>> codes;
  const auto write_operator = [&](const TestOperator& op) {
    codes.push_back(schema::CreateOperatorCodeDirect(b, 0, op.custom_name.c_str(), 1, op.code));
    const auto options = schema::CreateIfOptions(b, op.callee, op.callee).Union();
    return schema::CreateOperatorDirect(b, codes.size() - 1, &op.inputs, &op.outputs,
                                        schema::Options::IfOptions, options, &op.custom_options);
  };
  const auto graphs = WriteEach(subgraphs, [&](const TestSubgraph& subgraph) {
    const auto tensors =
        WriteEach(subgraph.tensors, [&](const TestTensor& one) { return WriteTensor(b, one); });
    const auto operators = WriteEach(subgraph.operators, write_operator);
    return schema::CreateSubgraphDirect(b, &tensors, &subgraph.inputs, &subgraph.outputs,
                                        &operators);
  });
  const auto contents = WriteEach(buffers, [&](const TestBuffer& buffer) {
    return schema::CreateBufferDirect(b, &buffer.data, buffer.offset, buffer.size);
  });
  const auto keys = WriteEach(signatures, [&](const TestSignature& signature) {
    const std::vector inputs = {schema::CreateSignatureEntryDirect(b, "in", signature.input)};
    const std::vector outputs = {schema::CreateSignatureEntryDirect(b, "out", signature.output)};
    return schema::CreateSignatureDirect(b, &inputs, &outputs, signature.key.c_str(),
                                         signature.subgraph);
  });
  schema::FinishModelBuffer(b, schema::CreateModelDirect(b, 3, &codes, &graphs, &contents, &keys));
  return {reinterpret_cast<const char*>(b.GetBufferPointer()), b.GetSize()};
}

TestFile QuantizedDenseLayer() {
  return {.subgraphs =
              {{.tensors = {{"x:0", {1, 3}, schema::TensorType::INT8, 0, {0.5f}, {-4}, 0, {-1, 3}},
                            {"w", {2, 3}, schema::TensorType::INT8, 1, {0.1f, 0.2f}, {0, 0}},
                            {"a;b:1", {1, 2}, schema::TensorType::INT8, 0, {2}, {0}, 0, {-1, 2}}},
                .operators = {{schema::Builtin::FULLY_CONNECTED, {0, 1, -1}, {2}}},
                .inputs = {0},
                .outputs = {2}}},
          .buffers = {{}, {{1, 2, 3, 4, 5, 6}}}};
}

}  // namespace runnel::internal::tflite
