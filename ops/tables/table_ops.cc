// Ops on lookup tables. The first version of each takes its table as a Ref to two strings, which is
// a handle by the time that it runs.

#include "runnel/base/errors.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/kernel/file_access.h"
#include "runnel/ops/tables/register.h"
#include "runnel/ops/tables/table.h"
#include "runnel/ops/tables/vocabulary.h"

namespace runnel::internal {
namespace {

PartialShape ValueShape(const AttrMap& attrs) {
  const Attribute* shape = attrs.Find("value_shape");
  return shape ? shape->Shape() : PartialShape::Scalar();
}

absl::Status TableShape(ShapeContext& c) {
  const DataType type = c.attr("value_dtype").Type();
  if (IsHandle(type) || ElementBytes(type) == 0)
    return InvalidArgument("a table cannot hold type ", type);
  const PartialShape shape = ValueShape(c.attrs());
  if (!shape.IsFullyDefined())
    return InvalidArgument("value_shape must be fully known, got ", shape);
  c.set_output(0, c.output_type(0) == DT_RESOURCE ? PartialShape::Scalar() : PartialShape{2});
  if (c.output_type(0) == DT_RESOURCE) c.set_output_contents(0, {.type = type, .shape = shape});
  return absl::OkStatus();
}

const char* TableArgument(bool is_v2) {
  return is_v2 ? "table_handle: resource" : "table_handle: Ref(string)";
}

OpBuilder DefineTable(OpRegistry& registry, absl::string_view name, bool is_v2, bool is_mutable) {
  OpBuilder op = registry.Define(Text(name, is_v2 ? "V2" : ""));
  op.Output(TableArgument(is_v2))
      .Attr("container: string = ''")
      .Attr("shared_name: string = ''")
      .Attr("use_node_name_sharing: bool = false")
      .Attr("key_dtype: {int32, int64, string}")
      .Attr("value_dtype: type")
      .ReadsState()
      .TakesHandles()
      .Shape(TableShape)
      .Kernel([is_mutable](KernelSetup& s) {
        return ResourceHandle(s, "table", [&](std::string label) {
          return std::make_shared<Table>(Table::Spec{
              std::move(label), BaseType(s.attr("key_dtype").Type()), s.attr("value_dtype").Type(),
              TensorShape(ValueShape(s.attrs())), is_mutable});
        });
      });
  return op;
}

// Of one value in the table at input 0, as far as it is known.
PartialShape KnownValueShape(const ShapeContext& c) {
  const Contents* contents = c.input_contents(0);
  return contents ? contents->shape : PartialShape();
}

// A scalar default fits only a table of scalars.
absl::Status FindShape(ShapeContext& c) {
  if (IsHandle(c.output_type(0)))
    return InvalidArgument("a table cannot hold type ", c.output_type(0));
  c.set_output(0,
               Concatenate(c.input(1), c.input(2).rank() == 0 ? c.input(2) : KnownValueShape(c)));
  return absl::OkStatus();
}

Kernel Find(KernelSetup& s) {
  s.set_flops(1 +
              1000 * static_cast<double>(s.input(1).num_elements()));  // As long as a probe takes.
  return
      [keys = s.input(1), key_type = s.input_type(1), defaults = s.input(2), type = s.input_type(2),
       is_shaped = s.output(0).IsFullyDefined()](KernelContext& c) -> absl::Status {
        RUNNEL_ASSIGN_OR_RETURN(const Table* table, ResourceInput<Table>(c, 0));
        if (!is_shaped)
          RUNNEL_RETURN_IF_ERROR(
              c.AllocateOutput(0, TensorShape(Concatenate(keys, table->spec().value_shape))));
        return table->Find(c, {key_type, keys, c.input(1)}, {type, defaults, c.input(2)});
      };
}

Kernel Size(KernelSetup&) {
  return [](KernelContext& c) -> absl::Status {
    RUNNEL_ASSIGN_OR_RETURN(const Table* table, ResourceInput<Table>(c, 0));
    *c.output<int64_t>() = table->Size();
    return absl::OkStatus();
  };
}

// The kernel of an op that works on a table and on whole tensors.
KernelFactory::Function OnTable(absl::Status (*work)(Table&, KernelContext&)) {
  return OnHandles([work](KernelSetup& s) -> Kernel {
    s.UseTensors();
    s.set_flops(1 +
                (s.num_inputs() > 1 ? 1000 * static_cast<double>(s.input(1).num_elements()) : 0));
    return [work](KernelContext& c) -> absl::Status {
      RUNNEL_ASSIGN_OR_RETURN(Table * table, ResourceInput<Table>(c, 0));
      return work(*table, c);
    };
  });
}

absl::Status Import(Table& table, KernelContext& c) {
  return table.Import(c.input_tensor(1), c.input_tensor(2));
}
absl::Status Insert(Table& table, KernelContext& c) {
  return table.Insert(c.input_tensor(1), c.input_tensor(2));
}
absl::Status Remove(Table& table, KernelContext& c) { return table.Remove(c.input_tensor(1)); }

absl::Status Export(Table& table, KernelContext& c) {
  Tensor keys, values;
  RUNNEL_RETURN_IF_ERROR(table.Export(keys, values));
  RUNNEL_RETURN_IF_ERROR(c.set_output(0, std::move(keys)));
  return c.set_output(1, std::move(values));
}

absl::Status ExportShape(ShapeContext& c) {
  c.set_output(0, {kUnknownDim});
  c.set_output(1, Concatenate({kUnknownDim}, KnownValueShape(c)));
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
    RUNNEL_ASSIGN_OR_RETURN(Table * table, ResourceInput<Table>(c, 0));
    VocabularyFormat format = layout;
    format.key.type = table->spec().key_type;
    format.value.type = table->spec().value_type;
    const std::string& path = *c.input<std::string>(1);
    format.is_verbatim = IsOwnAsset(path, assets);
    RUNNEL_ASSIGN_OR_RETURN(std::string text, files.Read(path));
    Tensor keys, values;
    const absl::Status status = ParseVocabulary(std::move(text), format, keys, values);
    return WithContext(status.ok() ? table->Import(keys, values) : status, path);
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
  DefineTable(registry, "HashTable", is_v2, false)
      .Doc("Gives a lookup table that is filled once, and kept for the session's life.");
  DefineTable(registry, "MutableHashTable", is_v2, true)
      .Doc("Gives a lookup table that starts empty, and may change.");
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
  DefineTable(registry, "MutableHashTableOfTensors", true, true)
      .Doc("Gives a mutable lookup table whose values are tensors of one shape.")
      .Attr("value_shape: shape = {}");
  define("LookupTableRemove", "Removes keys from a mutable lookup table.")
      .Input("keys: Tin")
      .Attr("Tin: type")
      .Stateful()
      .Kernel(OnTable(Remove));
}

}  // namespace

void RegisterTableOps(OpRegistry& registry) {
  DefineVersion(registry, false);
  DefineVersion(registry, true);
}

}  // namespace runnel::internal
