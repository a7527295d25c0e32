// Reading strings of labels from the logits of a network that was trained with CTC.

#include <algorithm>
#include <cmath>

#include "runnel/base/watched_algorithms.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/kernel/fallible_loop.h"
#include "runnel/ops/sequences/beam_search.h"
#include "runnel/ops/sequences/ctc_inputs.h"
#include "runnel/ops/sequences/register.h"
#include "runnel/simd/reduction/ranking.h"

namespace runnel::internal {
namespace {

// As in TensorFlow, a negative length counts as 0.
constexpr int64_t kLeastLength = INT32_MIN;

// The outputs are the indices of each path, then their values, their shapes, and all probabilities.
absl::Status DecoderShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const PartialShape logits, CtcLogitsShape(c, 1));
  const int paths = c.num_outputs() / 3;
  for (int i = 0; i < paths; ++i) {
    c.set_output(i, {kUnknownDim, 2});
    c.set_output(paths + i, {kUnknownDim});
    c.set_output(2 * paths + i, {2});
  }
  c.set_output(3 * paths, {logits.dim(1), paths});
  return absl::OkStatus();
}

// Writes one of the paths of each sequence, as a sparse tensor.
absl::Status WritePaths(KernelContext& c, int64_t batch, int path, int paths,
                        absl::FunctionRef<absl::Span<const int32_t>(int64_t)> labels_of) {
  int64_t count = 0, longest = 0;
  for (const int64_t b : Watched(batch)) {
    count += std::ssize(labels_of(b));
    longest = std::max<int64_t>(longest, std::ssize(labels_of(b)));
  }
  RUNNEL_RETURN_IF_ERROR(c.AllocateOutput(path, {count, 2}));
  RUNNEL_RETURN_IF_ERROR(c.AllocateOutput(paths + path, {count}));
  auto *indices = c.output<int64_t>(path), *values = c.output<int64_t>(paths + path);
  for (const int64_t b : Watched(batch)) {
    const absl::Span<const int32_t> labels = labels_of(b);
    for (const int64_t i : Watched(std::ssize(labels))) {
      *indices++ = b;
      *indices++ = i;
      *values++ = labels[i];
    }
  }
  c.output<int64_t>(2 * paths + path)[0] = batch;
  c.output<int64_t>(2 * paths + path)[1] = longest;
  return absl::OkStatus();
}

absl::Status GreedyShape(ShapeContext& c) {
  const int64_t blank = c.attr("blank_index").Int(), classes = c.input(0).dim(2);
  if (classes > 0 && (blank < -classes || blank >= classes)) {
    return InvalidArgument("blank_index must be in [", -classes, ", ", classes, "), got ", blank);
  }
  return DecoderShape(c);
}

struct GreedyDecoder {
  template <typename T>
  void Decode(const KernelContext& c, int64_t steps, int32_t* labels, int32_t* counts) const {
    const T* const logits = c.input<T>(0);
    const int64_t classes = sizes.classes, batch = sizes.batch;
    auto* const best = c.scratch<int32_t>();
    const auto find = simd::ArgExtremeLoopsFor(simd::Fold::kMax, simd::kLaneOf<T>).runs;
    c.ParallelFor(steps * batch, 3 + 0.1 * static_cast<double>(classes),
                  [&](int64_t row, int64_t end) {
                    find(logits + row * classes, end - row, classes, best + row);
                  });
    c.ParallelFor(batch, 5 + 3.0 * static_cast<double>(steps), [&](int64_t b, int64_t end) {
      for (; b < end; ++b) {
        T sum = 0;
        int32_t previous = -1, count = 0;
        for (const int64_t t : Watched(std::max(c.input<int32_t>(1)[b], 0))) {
          const T* const row = logits + sizes.Offset(t, b);
          // Nothing is greater than a NaN that comes first.
          const int32_t label = std::isnan(row[0]) ? 0 : best[t * batch + b];
          sum -= row[label];
          labels[b * steps + count] = label;
          count += label != blank && !(merge_repeated && label == previous);
          previous = label;
        }
        counts[b] = count;
        c.output<T>(3)[b] = sum;
      }
    });
  }

  absl::Status operator()(KernelContext& c) const {
    RUNNEL_ASSIGN_OR_RETURN(const int64_t steps,
                            sizes.CheckLengths(c.input<int32_t>(1), kLeastLength));
    int32_t* const labels = c.scratch<int32_t>() + steps * sizes.batch;
    int32_t* const counts = labels + steps * sizes.batch;
    is_double ? Decode<double>(c, steps, labels, counts) : Decode<float>(c, steps, labels, counts);
    return WritePaths(c, sizes.batch, 0, 1, [&](int64_t b) {
      return absl::MakeConstSpan(labels + b * steps, counts[b]);
    });
  }

  CtcSizes sizes;
  bool is_double;
  bool merge_repeated;
  int64_t blank;
};

absl::StatusOr<Kernel> Greedy(KernelSetup& s) {
  const CtcSizes sizes(s);
  const int64_t blank = s.attr("blank_index").Int();
  s.ReserveScratch((2 * sizes.time + 1) * sizes.batch * sizeof(int32_t));
  return GreedyDecoder{sizes, s.input_type(0) == DT_DOUBLE, s.attr("merge_repeated").Bool(),
                       blank < 0 ? blank + sizes.classes : blank};
}

absl::Status BeamShape(ShapeContext& c) {
  const int64_t paths = c.attr("top_paths").Int(), width = c.attr("beam_width").Int();
  if (paths <= width) return DecoderShape(c);
  return InvalidArgument("top_paths must not exceed beam_width, got ", paths, " and ", width);
}

struct BeamDecoder {
  absl::Status operator()(KernelContext& c) const {
    const auto* const lengths = c.input<int32_t>(1);
    RUNNEL_ASSIGN_OR_RETURN(const int64_t steps, sizes.CheckLengths(lengths, kLeastLength));
    auto found = WatchedZeros<CountedVector<CtcLabels>>(sizes.batch * paths);
    const int64_t bytes = DataTypeSize(type);
    const double nanoseconds = static_cast<double>(steps + 1) * StepNanoseconds();
    RUNNEL_RETURN_IF_ERROR(FallibleParallelFor(
        c, sizes.batch, nanoseconds, [&](int64_t b, int64_t end) -> absl::Status {
          BeamSearch search(sizes.classes, width, type == DT_DOUBLE);
          for (; b < end; ++b) {
            search.Start();
            for (int64_t t = 0; t < lengths[b]; ++t) {
              search.Step(c.input<char>(0) + sizes.Offset(t, b) * bytes);
            }
            if (search.num_beams() < paths) {
              return InvalidArgument("top_paths is ", paths, ", but sequence ", b, " of length ",
                                     lengths[b], " has only ", search.num_beams());
            }
            search.Finish(paths, merge_repeated, &found[b * paths],
                          c.output<char>(3 * paths) + b * paths * bytes);
          }
          return absl::OkStatus();
        }));
    for (int path = 0; path < paths; ++path) {
      RUNNEL_RETURN_IF_ERROR(WritePaths(c, sizes.batch, path, paths, [&](int64_t b) {
        return absl::MakeConstSpan(found[b * paths + path]);
      }));
    }
    return absl::OkStatus();
  }

  double StepNanoseconds() const {
    return 150 * static_cast<double>(width) + 8 * static_cast<double>(sizes.classes);
  }

  CtcSizes sizes;
  DataType type;
  bool merge_repeated;
  int64_t width;
  int paths;
};

absl::StatusOr<Kernel> Beams(KernelSetup& s) {
  return BeamDecoder{CtcSizes(s), s.input_type(0), s.attr("merge_repeated").Bool(),
                     s.attr("beam_width").Int(), s.num_outputs() / 3};
}

OpBuilder DefineDecoder(OpRegistry& registry, absl::string_view name, absl::string_view paths) {
  OpBuilder op = registry.Define(name);
  op.Input("inputs: T").Input("sequence_length: int32");
  for (const char* part : {"indices", "values", "shape"}) {
    op.Output(Text("decoded_", part, ": ", paths, "int64"));
  }
  op.Output("log_probability: T");
  return op;
}

}  // namespace

void RegisterCtcDecoderOps(OpRegistry& registry) {
  DefineDecoder(registry, "CTCGreedyDecoder", "")
      .Doc("Takes the likeliest class at each step of each sequence, and drops the blanks.")
      .Attr("merge_repeated: bool = false")
      .Attr("blank_index: int = -1")
      .Attr("T: {float, double} = DT_FLOAT")
      .Shape(GreedyShape)
      .Kernel(Greedy);
  DefineDecoder(registry, "CTCBeamSearchDecoder", "top_paths * ")
      .Doc("Searches for the likeliest strings of labels of each sequence.")
      .Attr("beam_width: int >= 1")
      .Attr("top_paths: int >= 1")
      .Attr("merge_repeated: bool = true")
      .Attr("T: {float, double} = DT_FLOAT")
      .Shape(BeamShape)
      .Kernel(Beams);
}

}  // namespace runnel::internal
