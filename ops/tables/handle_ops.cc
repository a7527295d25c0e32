#include "runnel/ops/tables/handle_ops.h"

#include <bit>
#include <memory>

#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/tables/dense_table.h"
#include "runnel/ops/tables/table.h"

namespace runnel::internal {
namespace {

enum class Form { kRef, kResource, kAnonymous };

// A table's Contents have the shape of a key as `stored`, and one of these as their `length`.
constexpr int64_t kListOfPairs = 0, kBuckets = 1;

PartialShape ValueShape(const AttrMap& attrs) {
  const Attribute* shape = attrs.Find("value_shape");
  return shape ? shape->Shape() : PartialShape::Scalar();
}

// The inputs are the empty key, and perhaps the deleted one. Gives the shape of a key.
absl::StatusOr<PartialShape> CheckDenseTable(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const PartialShape key, CommonShape(c, 0, c.num_inputs()));
  RUNNEL_RETURN_IF_ERROR(CheckRankAtMost(key, 1, "empty_key"));
  if (key.num_elements() == 0) return InvalidArgument("empty_key must have an element");
  RUNNEL_RETURN_IF_ERROR(CheckRankAtMost(ValueShape(c.attrs()), 1, "a value"));
  const int64_t buckets = c.attr("initial_num_buckets").Int();
  if (buckets < 4 || !std::has_single_bit(static_cast<uint64_t>(buckets))) {
    return InvalidArgument("initial_num_buckets must be a power of 2, from 4 on, got ", buckets);
  }
  if (const float load = c.attr("max_load_factor").Float(); !(load > 0 && load < 1)) {
    return InvalidArgument("max_load_factor must be between 0 and 1, got ", load);
  }
  if (c.num_inputs() > 1 && c.input_value(0) && c.input_value(1) &&
      SameBits(*c.input_value(0), *c.input_value(1))) {
    return InvalidArgument("empty_key and deleted_key must differ, but both are ",
                           c.input_value(0)->SummarizeValue(10));
  }
  return key;
}

absl::Status TableShape(ShapeContext& c) {
  Contents contents{c.attr("value_dtype").Type(), ValueShape(c.attrs()), PartialShape::Scalar(),
                    kListOfPairs};
  if (IsHandle(contents.type) || ElementBytes(contents.type) == 0) {
    return InvalidArgument("a table cannot hold type ", contents.type);
  }
  if (!contents.shape.IsFullyDefined()) {
    return InvalidArgument("value_shape must be fully known, got ", contents.shape);
  }
  if (c.num_inputs() > 0) {
    RUNNEL_ASSIGN_OR_RETURN(contents.stored, CheckDenseTable(c));
    contents.length = kBuckets;
  }
  c.set_output(0, c.output_type(0) == DT_RESOURCE ? PartialShape::Scalar() : PartialShape{2});
  c.set_output_contents(0, contents);
  return absl::OkStatus();
}

// Makes the tables of one node.
struct TableMaker {
  Handle operator()(std::string name) const {
    LookupTable::Spec named = spec;
    named.name = std::move(name);
    if (!markers[0].IsInitialized()) return std::make_shared<Table>(std::move(named));
    return std::make_shared<DenseTable>(std::move(named), KeyBuckets(markers[0], markers[1]),
                                        buckets, max_load);
  }

  LookupTable::Spec spec;
  int64_t buckets;
  float max_load;
  Tensor markers[2];
};

absl::StatusOr<Kernel> TableHandle(KernelSetup& s, Form form, bool is_mutable) {
  TableMaker make{.spec = {.key_type = BaseType(s.attr("key_dtype").Type()),
                           .value_type = s.attr("value_dtype").Type(),
                           .value_shape = TensorShape(ValueShape(s.attrs())),
                           .is_mutable = is_mutable},
                  .buckets = s.attr("initial_num_buckets").Int(),
                  .max_load = s.attr("max_load_factor").Float()};
  for (int i = 0; i < s.num_inputs(); ++i) {
    // The memory of a feed is the caller's.
    RUNNEL_ASSIGN_OR_RETURN(make.markers[i], s.constant(i)->DeepCopy());
    make.spec.key_shape = s.input(i);
  }
  if (form != Form::kAnonymous) return ResourceHandle(s, "table", make);
  s.UseTensors();
  s.set_flops(1);
  return [make, name = s.node_name()](KernelContext& c) {
    return c.set_output(0, MakeHandle(DT_RESOURCE, make(name)));
  };
}

OpBuilder DefineTable(OpRegistry& registry, absl::string_view name, Form form,
                      absl::string_view what) {
  const bool is_anonymous = form == Form::kAnonymous;
  OpBuilder op = registry.Define(
      Text(is_anonymous ? "Anonymous" : "", name, form == Form::kResource ? "V2" : ""));
  if (!is_anonymous) {
    op.Attr("container: string = ''")
        .Attr("shared_name: string = ''")
        .Attr("use_node_name_sharing: bool = false");
  }
  op.Doc(Text(is_anonymous ? "Makes, each time that it runs, a " : "Gives the session's ", what))
      .Output(TableArgument(form != Form::kRef))
      .Attr("key_dtype: {int32, int64, string}")
      .Attr("value_dtype: type")
      .ReadsState()
      .TakesHandles()
      .Shape(TableShape)
      .Kernel([form, is_mutable = name != "HashTable"](KernelSetup& s) {
        return TableHandle(s, form, is_mutable);
      });
  return op;
}

}  // namespace

KnownTable KnownTableAt(const ShapeContext& c, int input) {
  const Contents* contents = c.input_contents(input);
  if (!contents) return {};
  KnownTable table{contents->stored.value_or(PartialShape()), contents->shape};
  if (contents->length != kUnknownDim) table.is_dense = contents->length == kBuckets;
  return table;
}

void RegisterTableHandleOps(OpRegistry& registry) {
  for (const Form form : {Form::kRef, Form::kResource, Form::kAnonymous}) {
    DefineTable(registry, "HashTable", form, "lookup table that is filled once.");
    DefineTable(registry, "MutableHashTable", form,
                "lookup table that starts empty, and may change.");
    DefineTable(registry, "MutableHashTableOfTensors", form,
                "mutable lookup table whose values are tensors of one shape.")
        .Attr("value_shape: shape = {}");
    OpBuilder dense = DefineTable(registry, "MutableDenseHashTable", form,
                                  "mutable lookup table whose keys and values may be vectors.");
    dense.Parameter("empty_key: key_dtype")
        .Attr("value_shape: shape = {}")
        .Attr("initial_num_buckets: int = 131072")
        .Attr("max_load_factor: float = 0.8");
    if (form != Form::kRef) dense.Parameter("deleted_key: key_dtype");
  }
}

}  // namespace runnel::internal
