// What the subgraphs of one file share while they are translated.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "runnel/io/tflite/file_tensor.h"
#include "runnel/io/tflite/reader.h"

namespace runnel::internal::tflite {

// A subgraph as a function of the graph's library.
struct Function {
  std::string name;  // Empty while it is being translated.
  std::vector<DataType> argument_types, result_types;
  bool reads = false, writes = false;  // Variables or tables.
};

class Translation {
 public:
  // Functions are added to `library`.
  Translation(absl::string_view bytes, const OpRegistry& registry, const TfLiteOptions& options,
              FunctionDefLibrary& library)
      : file(bytes),
        allowance(bytes.size()),
        registry(registry),
        options(options),
        library_(library) {}

  // Translates the subgraph the first time. The result of a loop's condition becomes a scalar.
  const Function& FunctionOf(int64_t subgraph, bool is_condition = false);
  // Adds what `graph` holds to the library, and gives the function's name.
  std::string AddFunction(NodeWriter& graph, absl::string_view stem, Values results);

  // Has the subgraph run when the model is loaded.
  void RunOnce(int64_t subgraph);
  // A handle to a new variable, which is given ZeroState when the model is loaded.
  Value AddState(NodeWriter& graph, const FileTensor& tensor);
  // Adds a node that does all of that, if there is anything to do.
  Value AddInitializer(NodeWriter& graph);

  // The type of a VAR_HANDLE's variable, which only the operators that use it tell.
  DataType VariableType(const schema::VarHandleOptions& handle);

  const ModelFile file;
  Allowance allowance;
  const OpRegistry& registry;
  const TfLiteOptions options;

 private:
  using VariableName = std::pair<absl::string_view, absl::string_view>;

  VariableName NameOf(const schema::VarHandleOptions& handle);
  void FindVariableTypes(const schema::Subgraph& subgraph);

  FunctionDefLibrary& library_;
  std::map<std::pair<int64_t, bool>, Function> functions_;
  int depth_ = 0;
  std::vector<const Function*> run_once_;
  std::vector<FileTensor> states_;
  std::optional<std::map<VariableName, DataType>> variable_types_;
};

// What the state of a recurrent operator holds before the first run.
Value ZeroState(NodeWriter& graph, const FileTensor& tensor);

}  // namespace runnel::internal::tflite
