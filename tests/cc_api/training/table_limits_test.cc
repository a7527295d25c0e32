// Lookup tables whose nodes disagree, that hold nothing, or that outgrow a session's memory.

#include <limits>
#include <string>

#include "runnel/ops/tables/vocabulary.h"
#include "tests/cc_api/training/stateful_graph.h"

namespace runnel::test {
namespace {

class TableLimits : public StatefulGraph {
 protected:
  Output Table(DataType value_type, const TensorShape& value_shape) {
    return Add("MutableHashTableOfTensorsV2", {},
               {{"key_dtype", DT_INT32},
                {"value_dtype", value_type},
                {"value_shape", value_shape},
                {"shared_name", "t"}});
  }
};

TEST_F(TableLimits, ANodeThatMisstatesTheShapeOfASharedTableIsRefused) {
  const Tensor wide(DT_FLOAT, {1000});
  RUNNEL_ASSERT_OK(Do(Add("LookupTableInsertV2", {Table(DT_FLOAT, {1000}), 7, wide})));
  RUNNEL_EXPECT_ERROR(Get(Add("LookupTableFindV2", {Table(DT_FLOAT, {2}), 7, wide})),
                      "has shape [1000]", "need [2]");
}

TEST_F(TableLimits, ValuesMayBeEmpty) {
  const Output table = Table(DT_FLOAT, {0});
  RUNNEL_ASSERT_OK(Do(Add("LookupTableInsertV2", {table, {1, 2}, Tensor(DT_FLOAT, {2, 0})})));
  RUNNEL_ASSERT_OK(Do(Add("LookupTableRemoveV2", {table, 1})));
  ExpectEqual(Get(Add("LookupTableSizeV2", {table})), Tensor(int64_t{1}));
  ExpectEqual(Get(Add("LookupTableFindV2", {table, {2, 3}, Tensor(DT_FLOAT, {0})})),
              Tensor(DT_FLOAT, {2, 0}));
}

TEST_F(TableLimits, TextCountsAgainstTheMemoryLimitWhileItIsHeld) {
  const Output table = Table(DT_STRING, {}), key = Placeholder(DT_INT32),
               text = Placeholder(DT_STRING);
  const Operation insert = Add("LookupTableInsertV2", {table, key, text}).op();
  const Operation remove = Add("LookupTableRemoveV2", {table, key}).op();
  const Output find = Add("LookupTableFindV2", {table, key, text});
  const ClientSession limited(root, SessionOptions{.memory_limit = 1'000'000});
  const Tensor page(std::string(300'000, 'x'));
  const auto run = [&](const Operation& op, int i) {
    return limited.Run({{key, Tensor(i)}, {text, page}}, {}, {op}, nullptr);
  };
  for (const int i : {0, 0, 0, 0, 1, 2}) RUNNEL_ASSERT_OK(run(insert, i));
  RUNNEL_EXPECT_ERROR(run(insert, 3), "RESOURCE_EXHAUSTED", "table \"t\"");
  RUNNEL_ASSERT_OK(run(remove, 0));
  RUNNEL_EXPECT_OK(run(insert, 3));
  // Each absent key would get a copy of the default.
  RUNNEL_EXPECT_ERROR(
      limited.Run({{key, Tensor(DT_INT32, {10'000})}, {text, page}}, {find}, nullptr),
      "RESOURCE_EXHAUSTED");
}

TEST(Vocabulary, AnOffsetWrapsAround) {
  Tensor keys, values;
  RUNNEL_ASSERT_OK(internal::ParseVocabulary("5",
                                             {.key = {internal::kLineNumber, DT_INT64},
                                              .value = {0, DT_INT32},
                                              .offset = std::numeric_limits<int64_t>::max()},
                                             keys, values));
  ExpectEqual(values, AsTensor<int32_t>({4}));
}

}  // namespace
}  // namespace runnel::test
