// Ops on lookup tables. The first version of each takes its table as a Ref to two strings, which is
// a handle by the time that it runs.

#include "runnel/base/errors.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/kernel/file_access.h"
#include "runnel/ops/tables/handle_ops.h"
#include "runnel/ops/tables/lookup_table.h"
#include "runnel/ops/tables/register.h"
#include "runnel/ops/tables/vocabulary.h"

namespace runnel::internal {
namespace {

// Where the table is not known, a scalar default fits only values that are scalars. Keys can then
// be vectors only if there is a list of them.
absl::Status FindShape(ShapeContext& c) {
  if (IsHandle(c.output_type(0)))
    return InvalidArgument("a table cannot hold type ", c.output_type(0));
  const PartialShape& keys = c.input(1);
  const KnownTable table = KnownTableAt(c, 0);
  const int key_rank =
      table.key.unknown_rank() && keys.rank() <= 1 && c.input(2).rank() == 0 ? 0 : table.key.rank();
  if (key_rank < 0 || keys.rank() < key_rank) return absl::OkStatus();
  c.set_output(0, Concatenate(keys.Subshape(0, keys.rank() - key_rank),
                              c.input(2).rank() == 0 ? c.input(2) : table.value));
  return absl::OkStatus();
}

Kernel Find(KernelSetup& s) {
  s.set_flops(1 +
              1000 * static_cast<double>(s.input(1).num_elements()));  // As long as a probe takes.
  return [keys = s.input(1), key_type = s.input_type(1), defaults = s.input(2),
          type = s.input_type(2), planned = s.output(0)](KernelContext& c) -> absl::Status {
    RUNNEL_ASSIGN_OR_RETURN(const LookupTable* table, ResourceInput<LookupTable>(c, 0));
    RUNNEL_RETURN_IF_ERROR(table->fault());
    RUNNEL_ASSIGN_OR_RETURN(const TensorShape shape, table->ShapeOfValues(key_type, keys));
    if (!planned.IsFullyDefined()) {
      RUNNEL_RETURN_IF_ERROR(c.AllocateOutput(0, shape));
    } else if (shape != planned && table->spec().value_shape.rank() == 0) {
      return InvalidArgument(table->Describe(), " has vectors for keys, and needs a list of them");
    }
    return table->Find(c, {key_type, keys, c.input(1)}, {type, defaults, c.input(2)});
  };
}

Kernel Size(KernelSetup&) {
  return [](KernelContext& c) -> absl::Status {
    RUNNEL_ASSIGN_OR_RETURN(const LookupTable* table, ResourceInput<LookupTable>(c, 0));
    RUNNEL_RETURN_IF_ERROR(table->fault());
    *c.output<int64_t>() = table->Size();
    return absl::OkStatus();
  };
}

// The kernel of an op that works on a table and on whole tensors.
KernelFactory::Function OnTable(absl::Status (*work)(LookupTable&, KernelContext&)) {
  return OnHandles([work](KernelSetup& s) -> Kernel {
    s.UseTensors();
    s.set_flops(1 +
                (s.num_inputs() > 1 ? 1000 * static_cast<double>(s.input(1).num_elements()) : 0));
    return [work](KernelContext& c) -> absl::Status {
      RUNNEL_ASSIGN_OR_RETURN(LookupTable * table, ResourceInput<LookupTable>(c, 0));
      return work(*table, c);
    };
  });
}

absl::Status Fill(LookupTable& table, const Tensor& keys, const Tensor& values) {
  RUNNEL_RETURN_IF_ERROR(table.Import(keys, values));
  table.ClearFault();
  return absl::OkStatus();
}

absl::Status Import(LookupTable& table, KernelContext& c) {
  return Fill(table, c.input_tensor(1), c.input_tensor(2));
}
absl::Status Insert(LookupTable& table, KernelContext& c) {
  RUNNEL_RETURN_IF_ERROR(table.fault());
  return table.Insert(c.input_tensor(1), c.input_tensor(2));
}
absl::Status Remove(LookupTable& table, KernelContext& c) {
  RUNNEL_RETURN_IF_ERROR(table.fault());
  return table.Remove(c.input_tensor(1));
}

absl::Status Export(LookupTable& table, KernelContext& c) {
  RUNNEL_RETURN_IF_ERROR(table.fault());
  Tensor keys, values;
  RUNNEL_RETURN_IF_ERROR(table.Export(keys, values));
  RUNNEL_RETURN_IF_ERROR(c.set_output(0, std::move(keys)));
  return c.set_output(1, std::move(values));
}

absl::Status ExportShape(ShapeContext& c) {
  const KnownTable table = KnownTableAt(c, 0);
  if (!table.is_dense) return absl::OkStatus();
  if (*table.is_dense) {
    c.set_output(0, {kUnknownDim, table.key.num_elements()});
    c.set_output(1, {kUnknownDim, table.value.num_elements()});
  } else {
    c.set_output(0, {kUnknownDim});
    c.set_output(1, Concatenate({kUnknownDim}, table.value));
  }
  return absl::OkStatus();
}

absl::Status InitializeShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(1), 1, "keys"));
  if (c.input(1).IsCompatibleWith(c.input(2))) return absl::OkStatus();
  return InvalidArgument("keys ", c.input(1), " and values ", c.input(2),
                         " must have the same shape");
}

absl::Status TextFileShape(ShapeContext& c) {
  if (c.attr("delimiter").String().size() != 1) {
    return InvalidArgument("delimiter must be one byte, got ", c.attr("delimiter"));
  }
  return CheckRank(c.input(1), 0, "filename");
}

Kernel FromTextFile(KernelSetup& s) {
  const VocabularyFormat layout = {.key = {s.attr("key_index").Int()},
                                   .value = {s.attr("value_index").Int()},
                                   .lines = s.attr("vocab_size").Int(),
                                   .delimiter = s.attr("delimiter").String()[0],
                                   .offset = s.attr("offset").Int()};
  return [layout, files = FileAccess(s),
          assets = s.attr(kAssetsFolderAttr).String()](KernelContext& c) -> absl::Status {
    RUNNEL_ASSIGN_OR_RETURN(LookupTable * table, ResourceInput<LookupTable>(c, 0));
    VocabularyFormat format = layout;
    format.key.type = table->spec().key_type;
    format.value.type = table->spec().value_type;
    const std::string& path = *c.input<std::string>(1);
    format.is_verbatim = IsOwnAsset(path, assets);
    RUNNEL_ASSIGN_OR_RETURN(std::string text, files.Read(path));
    Tensor keys, values;
    const absl::Status status = ParseVocabulary(std::move(text), format, keys, values);
    return WithContext(status.ok() ? Fill(*table, keys, values) : status, path);
  };
}

void DefineVersion(OpRegistry& registry, bool is_v2) {
  const auto define = [&](absl::string_view name, absl::string_view doc) {
    OpBuilder op = registry.Define(Text(name, is_v2 ? "V2" : ""));
    op.Doc(doc).Input(TableArgument(is_v2)).TakesHandles();
    return op;
  };
  const auto define_write = [&](absl::string_view name, absl::string_view doc) {
    OpBuilder op = define(name, doc);
    op.Input("keys: Tin").Input("values: Tout").Attr("Tin: type").Attr("Tout: type").Stateful();
    return op;
  };
  define("InitializeTable", "Fills a lookup table from a vector of keys and one of values.")
      .Input("keys: Tkey")
      .Input("values: Tval")
      .Attr("Tkey: type")
      .Attr("Tval: type")
      .Stateful()
      .Shape(InitializeShape)
      .Kernel(OnTable(Import));
  define("InitializeTableFromTextFile",
         "Fills a lookup table from a file's lines: by column, by line number (-1) or whole (-2).")
      .Input("filename: string")
      .Attr("key_index: int >= -2")
      .Attr("value_index: int >= -2")
      .Attr("vocab_size: int >= -1 = -1")
      .Attr("delimiter: string = '\t'")
      .Attr("offset: int = 0")
      .Stateful()
      .Shape(TextFileShape)
      .Kernel(OnHandles(FromTextFile));
  define("LookupTableFind", "Gives each key's value in a lookup table, or a default value.")
      .Input("keys: Tin")
      .Input("default_value: Tout")
      .Output("values: Tout")
      .Attr("Tin: type")
      .Attr("Tout: type")
      .ReadsState()
      .Shape(FindShape)
      .Kernel(OnHandles(Find));
  define("LookupTableSize", "Counts the keys of a lookup table.")
      .Output("size: int64")
      .ReadsState()
      .Shape(ScalarShape)
      .Kernel(OnHandles(Size));
  define("LookupTableExport", "Gives all the keys of a lookup table, and their values.")
      .Output("keys: Tkeys")
      .Output("values: Tvalues")
      .Attr("Tkeys: type")
      .Attr("Tvalues: type")
      .ReadsState()
      .Shape(ExportShape)
      .Kernel(OnTable(Export));
  define_write("LookupTableImport",
               "Fills a lookup table, or replaces all that a mutable one holds.")
      .Kernel(OnTable(Import));
  define_write("LookupTableInsert",
               "Adds keys to a mutable lookup table, or replaces their values.")
      .Kernel(OnTable(Insert));
  if (!is_v2) return;
  define("LookupTableRemove", "Removes keys from a mutable lookup table.")
      .Input("keys: Tin")
      .Attr("Tin: type")
      .Stateful()
      .Kernel(OnTable(Remove));
}

}  // namespace

void RegisterTableOps(OpRegistry& registry) {
  RegisterTableHandleOps(registry);
  DefineVersion(registry, false);
  DefineVersion(registry, true);
}

}  // namespace runnel::internal
