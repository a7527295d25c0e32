// A first pass over the batch finds the features, writes those of fixed size, and counts the values
// of the others. Once the counts have given their shapes, a second pass writes those.

#include "runnel/ops/parsing/example_parser.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "runnel/base/excerpt.h"
#include "runnel/base/interrupt_watch.h"
#include "runnel/ops/compute/element_runs.h"
#include "runnel/ops/compute/row_splits.h"
#include "runnel/ops/compute/run_mover.h"
#include "runnel/ops/compute/text_work.h"
#include "runnel/ops/kernel/fallible_loop.h"
#include "runnel/ops/parsing/example_wire.h"

namespace runnel::internal {
namespace {

// Finding and reading a short feature takes about 15 ns for 25 bytes.
constexpr double kNanosecondsPerByte = 0.6;

// A WantedFeature, with what the loops need at hand.
struct Column : WantedFeature {
  int slot = 0;  // Its key's number.
  int64_t block_size = 0;
  int element_bytes = 0;
};

// What one example has for a column of varying size.
struct Cell {
  absl::string_view bytes;  // A list of values, or a FeatureList.
  int64_t values;
  int64_t steps;
  int64_t widest_step;
  int64_t values_before;  // In the examples before this one.
  int64_t steps_before;
};

struct Plan {
  int64_t batch;
  bool is_batched;
  int names_input;              // -1 if there are no names.
  KeyTable keys;                // Of features.
  KeyTable list_keys;           // Of feature lists.
  std::vector<Column> fixed;    // Those that the first pass writes.
  std::vector<Column> varying;  // Each has a Cell for each example.
};

// The state of one call.
class BatchParser {
 public:
  BatchParser(const Plan& plan, KernelContext& c)
      : plan_(plan), c_(c), examples_(c.input<std::string>(0)), row_sizes_(plan.varying.size()) {}

  absl::Status Parse() {
    const double bytes = plan_.batch > 0 ? examples_[plan_.batch / 2].size() : 0;
    const double nanoseconds = 20 + kNanosecondsPerByte * bytes;
    RUNNEL_RETURN_IF_ERROR(
        FallibleParallelFor(c_, plan_.batch, nanoseconds,
                            [&](int64_t begin, int64_t end) { return Scan(begin, end); }));
    if (plan_.varying.empty()) return absl::OkStatus();
    for (size_t i = 0; i < plan_.varying.size(); ++i) RUNNEL_RETURN_IF_ERROR(MakeOutputs(i));
    c_.ParallelFor(plan_.batch, nanoseconds, [&](int64_t begin, int64_t end) {
      for (size_t i = 0; i < plan_.varying.size(); ++i) {
        for (int64_t example = begin; example < end; ++example) Write(i, example);
      }
    });
    return absl::OkStatus();
  }

 private:
  Cell& CellAt(size_t column, int64_t example) const {
    return c_.scratch<Cell>()[column * plan_.batch + example];
  }

  char* ValueAt(const Column& column, int64_t i) const {
    const int output = column.outputs[column.layout == FeatureLayout::kSparse ? 1 : 0];
    return c_.output<char>(output) + i * column.element_bytes;
  }

  absl::Status Scan(int64_t begin, int64_t end) {
    absl::InlinedVector<absl::string_view, 64> found(plan_.keys.size() + plan_.list_keys.size());
    const auto features = absl::MakeSpan(found).first(plan_.keys.size());
    const auto lists = absl::MakeSpan(found).last(plan_.list_keys.size());
    for (int64_t example = begin; example < end; ++example) {
      const std::string& bytes = examples_[example];
      NoteText(bytes, kNanosecondsPerByte);
      if (!FindMapValues(bytes, kFeaturesField, plan_.keys, merged_, features) ||
          (!lists.empty() &&
           !FindMapValues(bytes, kFeatureListsField, plan_.list_keys, merged_, lists))) {
        return InvalidArgument(
            ExampleName(example),
            " is not a serialized Example, or is damaged: ", QuotedExcerpt(bytes));
      }
      for (const Column& column : plan_.fixed) {
        if (!WriteFixed(column, features[column.slot], example)) [[unlikely]] {
          return Refusal(column, features[column.slot], example);
        }
      }
      for (size_t i = 0; i < plan_.varying.size(); ++i) {
        const Column& column = plan_.varying[i];
        Cell& cell = CellAt(i, example) = {};
        if (column.is_list) {
          RUNNEL_RETURN_IF_ERROR(CountSteps(column, lists[column.slot], example, cell));
        } else if (!Count(column, features[column.slot], cell.bytes, cell.values)) {
          return Refusal(column, features[column.slot], example);
        }
      }
    }
    return absl::OkStatus();
  }

  // This and Count return false for a feature that does not suit the column; Refusal says why.
  [[gnu::always_inline]] bool WriteFixed(const Column& column, absl::string_view feature,
                                         int64_t example) {
    ValueList list;
    if (!feature.empty() && !ReadFeature(feature, merged_, list)) return false;
    char* block = ValueAt(column, example * column.block_size);
    if (list.type == column.type) [[likely]] {
      return ReadValues(list, block, column.block_size) == column.block_size;
    }
    if (list.type != DT_INVALID || column.is_required) return false;
    CopyElements(column.type, c_.input(column.default_input), column.block_size, block);
    return true;
  }

  bool Count(const Column& column, absl::string_view feature, absl::string_view& list_bytes,
             int64_t& count) {
    ValueList list;
    if (!feature.empty() && !ReadFeature(feature, merged_, list)) return false;
    if (list.type != column.type && list.type != DT_INVALID) return false;
    list_bytes = list.bytes;
    count = ReadValues(list, nullptr, 0);
    if (count < 0) return false;
    if (column.layout == FeatureLayout::kDense) return count == column.block_size;
    if (column.layout != FeatureLayout::kPadded || count == 0) return true;
    return column.block_size > 0 && count % column.block_size == 0;
  }

  absl::Status CountSteps(const Column& column, absl::string_view steps, int64_t example,
                          Cell& cell) {
    if (!steps.data() && column.is_required) {
      return InvalidArgument(Place(column, example), " is missing, and is not allowed to be");
    }
    cell.bytes = steps;
    absl::Status status;
    const bool is_whole = ForEachStep(steps, [&](absl::string_view feature) {
      absl::string_view list_bytes;
      int64_t count;
      if (!Count(column, feature, list_bytes, count)) {
        status = Refusal(column, feature, example, cell.steps);
        return false;
      }
      ++cell.steps;
      cell.values += count;
      cell.widest_step = std::max(cell.widest_step, count);
      return true;
    });
    if (!is_whole) status.Update(InvalidArgument(Place(column, example), " is damaged"));
    return status;
  }

  std::string ExampleName(int64_t example) const {
    std::string name = plan_.is_batched ? Text("example ", example) : "the example";
    if (plan_.names_input < 0) return name;
    return Text(name, " (", QuotedExcerpt(c_.input<std::string>(plan_.names_input)[example]), ")");
  }

  std::string Place(const Column& column, int64_t example) const {
    return Text(column.is_list ? "feature list " : "feature ", QuotedExcerpt(column.key), " of ",
                ExampleName(example));
  }

  [[gnu::cold]] absl::Status Refusal(const Column& column, absl::string_view feature,
                                     int64_t example, int64_t step = -1) {
    const std::string place =
        Text(step < 0 ? "" : Text("step ", step, " of "), Place(column, example));
    ValueList list;
    const int64_t count = ReadFeature(feature, merged_, list) ? ReadValues(list, nullptr, 0) : -1;
    if (count < 0) return InvalidArgument(place, " is damaged");
    if (list.type == DT_INVALID && step < 0) {
      return InvalidArgument(place, " is missing, and has no default");
    }
    if (list.type != DT_INVALID && list.type != column.type) {
      return InvalidArgument(place, " holds ", list.type, " values, but ", column.type,
                             " is expected");
    }
    return InvalidArgument(place, " has ", count, count == 1 ? " value" : " values", ", but shape ",
                           column.block, " takes ",
                           column.layout == FeatureLayout::kPadded ? "a multiple of " : "",
                           column.block_size);
  }

  // Allocates a varying column's outputs, and writes those that need only the counts.
  absl::Status MakeOutputs(size_t i) {
    const Column& column = plan_.varying[i];
    int64_t values = 0;
    int64_t steps = 0;
    int64_t most_steps = 0;
    int64_t widest = 0;
    for (const int64_t example : Watched(plan_.batch)) {
      Cell& cell = CellAt(i, example);
      cell.values_before = std::exchange(values, values + cell.values);
      cell.steps_before = std::exchange(steps, steps + cell.steps);
      most_steps = std::max(most_steps, cell.steps);
      widest = std::max(widest, column.is_list ? cell.widest_step : cell.values);
    }
    Dims sizes;
    if (plan_.is_batched) sizes.push_back(plan_.batch);
    if (column.is_list) sizes.push_back(most_steps);

    if (column.layout == FeatureLayout::kSparse) {
      sizes.push_back(widest);
      std::ranges::copy(sizes, c_.output<int64_t>(column.outputs[2]));
      RUNNEL_RETURN_IF_ERROR(c_.AllocateOutput(column.outputs[0], {values, std::ssize(sizes)}));
      return c_.AllocateOutput(column.outputs[1], {values});
    }
    if (column.layout == FeatureLayout::kRagged) {
      RUNNEL_RETURN_IF_ERROR(CheckSplitsHold(std::max(values, steps), column.split_type));
      StoreSplit(column, 1, 0, 0);
      if (column.is_list) {
        RUNNEL_RETURN_IF_ERROR(c_.AllocateOutput(column.outputs[2], {steps + 1}));
        StoreSplit(column, 2, 0, 0);
      }
      return c_.AllocateOutput(column.outputs[0], {values});
    }
    if (!column.is_list) sizes.push_back(widest > 0 ? widest / column.block_size : 0);
    TensorShape shape(sizes);
    shape.AppendShape(column.block);
    RUNNEL_RETURN_IF_ERROR(c_.AllocateOutput(column.outputs[0], shape));
    row_sizes_[i] = shape.Count(plan_.is_batched ? 1 : 0);
    return absl::OkStatus();
  }

  void StoreSplit(const Column& column, int part, int64_t at, int64_t split) const {
    StoreIndex(split, column.split_type, c_.output(column.outputs[part]), at);
  }

  void Write(size_t i, int64_t example) {
    const Column& column = plan_.varying[i];
    const Cell& cell = CellAt(i, example);
    const bool is_dense =
        column.layout == FeatureLayout::kDense || column.layout == FeatureLayout::kPadded;
    const int64_t first = is_dense ? example * row_sizes_[i] : cell.values_before;
    const int64_t end = first + cell.values;
    if (column.is_list) {
      WriteSteps(column, cell, example, first);
    } else if (cell.values > 0) {
      ReadValues({column.type, cell.bytes}, ValueAt(column, first), cell.values);
      if (column.layout == FeatureLayout::kSparse) WriteIndices(column, example, 0, first, end);
    }
    if (column.layout == FeatureLayout::kRagged) {
      StoreSplit(column, 1, example + 1, column.is_list ? cell.steps_before + cell.steps : end);
    } else if (is_dense) {
      const void* padding =
          column.is_list ? ZeroElement(column.type) : c_.input(column.default_input);
      FillElements(column.type, padding, row_sizes_[i] - cell.values, ValueAt(column, end));
      if (column.outputs[1] >= 0) c_.output<int64_t>(column.outputs[1])[example] = cell.steps;
    }
  }

  void WriteSteps(const Column& column, const Cell& cell, int64_t example, int64_t first) {
    const int64_t end = first + cell.values;
    int64_t step = 0;
    ForEachStep(cell.bytes, [&](absl::string_view feature) {
      ValueList list;
      ReadFeature(feature, merged_, list);
      const int64_t next = first + ReadValues(list, ValueAt(column, first), end - first);
      if (column.layout == FeatureLayout::kSparse) {
        WriteIndices(column, example, step, first, next);
      } else if (column.layout == FeatureLayout::kRagged) {
        StoreSplit(column, 2, cell.steps_before + step + 1, next);
      }
      first = next;
      ++step;
      return true;
    });
  }

  void WriteIndices(const Column& column, int64_t example, int64_t step, int64_t first,
                    int64_t end) const {
    const int rank = plan_.is_batched + column.is_list + 1;
    int64_t* index = c_.output<int64_t>(column.outputs[0]) + first * rank;
    for (const int64_t i : Watched(end - first)) {
      if (plan_.is_batched) *index++ = example;
      if (column.is_list) *index++ = step;
      *index++ = i;
    }
  }

  const Plan& plan_;
  KernelContext& c_;
  const std::string* examples_;
  Dims row_sizes_;  // For each varying column that is dense, the elements of one example.
  MergedMessages merged_;
};

KeyTable KeysOf(const std::vector<WantedFeature>& features, bool of_lists) {
  std::vector<std::string> keys;
  for (const WantedFeature& feature : features) {
    if (feature.is_list == of_lists) keys.push_back(feature.key);
  }
  return KeyTable(std::move(keys));
}

}  // namespace

Kernel MakeExampleParser(KernelSetup& s, std::vector<WantedFeature> features, int names_input) {
  const bool has_names = names_input >= 0 && s.input(names_input).num_elements() > 0;
  Plan plan{.batch = s.input(0).num_elements(),
            .is_batched = s.input(0).rank() == 1,
            .names_input = has_names ? names_input : -1,
            .keys = KeysOf(features, false),
            .list_keys = KeysOf(features, true)};
  for (WantedFeature& feature : features) {
    Column column{std::move(feature)};
    column.slot = (column.is_list ? plan.list_keys : plan.keys).Find(column.key);
    column.block_size = column.block.num_elements();
    column.element_bytes = ElementBytes(column.type);
    const bool is_fixed = column.layout == FeatureLayout::kDense && !column.is_list;
    (is_fixed ? plan.fixed : plan.varying).push_back(std::move(column));
  }
  s.ReserveScratch(plan.varying.size() * plan.batch * sizeof(Cell));
  return [plan = std::move(plan)](KernelContext& c) { return BatchParser(plan, c).Parse(); };
}

}  // namespace runnel::internal
