// Non-maximum suppression, and the last stage of an SSD detector.
#include <cmath>
#include <limits>

#include "runnel/io/tflite/operators/custom_options.h"
#include "runnel/io/tflite/operators/rules.h"

namespace runnel::internal::tflite {
namespace {

void NonMaxSuppression(const Operator& op) {
  constexpr int kSigma = 5;
  NodeWriter& g = op.graph;
  // The operator suppresses an overlap that equals the threshold, and the op does not. So at 0 the
  // best box suppresses all others, as it would if they were equal.
  const Value overlap = g.Add("Mul", {op.StoredScalar(3), g.Float(std::nextafter(1.f, 0.f))});
  const Value tolerance =
      op.Has(kSigma) ? g.Add("Maximum", {overlap, op.StoredScalar(kSigma)}) : overlap;
  const Value boxes = g.Add("SelectV2", {g.Add("Greater", {tolerance, g.Float(0)}), op.Stored(0),
                                         g.Cast(g.IntList({0, 0, 1, 1}), DT_FLOAT)});
  std::vector<Value> inputs = {boxes, op.Stored(1), op.StoredScalar(2), overlap};
  for (int i = 4; i < op.num_inputs(); ++i) inputs.push_back(op.StoredScalar(i));
  op.SetAllStored(g.Add(op.op, inputs, {{"pad_to_max_output_size", true}}));
}

// TFLite_Detection_PostProcess. Its inputs are encoded boxes [1, anchors, 4 or more], scores
// [1, anchors, classes], perhaps with the background first, and anchors [anchors, 4]. Its outputs
// are boxes, classes and scores, which have a fixed size and end in zeros, and their number.
class Detector {
 public:
  explicit Detector(const Operator& op)
      : op_(op),
        g_(op.graph),
        options_(op),
        max_detections_(options_.Count("max_detections", 1)),
        classes_(options_.Count("num_classes", 1)),
        classes_of_each_(options_.Count("max_classes_per_detection", 1)),
        boxes_(DecodeBoxes()),
        scores_(g_.SliceLastAxis(WithoutBatch(1), -classes_, 0)) {
    if (max_detections_ * classes_of_each_ > std::numeric_limits<int>::max()) {
      Refuse(max_detections_, " detections of ", classes_of_each_, " classes are too many");
    }
  }

  void Translate() { options_.Number("use_regular_nms", 0) != 0 ? ByClass() : ByBestClass(); }

 private:
  Value WithoutBatch(int input) {
    return g_.Add("Squeeze", {op_.Real(input)}, {{"squeeze_dims", Ints{0}}});
  }

  Value Pair(const char* first, const char* second) {
    const auto option = [&](const char* name) {
      return g_.Scalar(DT_FLOAT, options_.Number(name));
    };
    return g_.Add("Pack", {option(first), option(second)});
  }

  // From a centre and a size relative to the anchor's, each y first, to two corners.
  Value DecodeBoxes() {
    const Value codes = WithoutBatch(0), anchors = op_.Real(2);
    const Value anchor_size = g_.SliceLastAxis(anchors, 2, 4);
    const Value shift =
        g_.Add("RealDiv", {g_.SliceLastAxis(codes, 0, 2), Pair("y_scale", "x_scale")});
    const Value centre =
        g_.Add("AddV2", {g_.Add("Mul", {shift, anchor_size}), g_.SliceLastAxis(anchors, 0, 2)});
    const Value growth = g_.Add(
        "Exp", {g_.Add("RealDiv", {g_.SliceLastAxis(codes, 2, 4), Pair("h_scale", "w_scale")})});
    const Value half = g_.Add("Mul", {g_.Add("Mul", {growth, g_.Float(0.5f)}), anchor_size});
    return g_.Concat({g_.Add("Sub", {centre, half}), g_.Add("AddV2", {centre, half})}, 1);
  }

  // Gives `count` indices of anchors, and as its second output how many of them are real.
  Value Suppress(Value scores, int64_t count) {
    // The operator keeps a score that equals the threshold, and the op does not.
    const auto threshold = static_cast<float>(options_.Number("nms_score_threshold"));
    const float just_below = std::min(std::nextafter(threshold, -INFINITY),
                                      threshold - std::numeric_limits<float>::min());
    return g_.Add("NonMaxSuppressionV4",
                  {boxes_, scores, g_.Int(count),
                   g_.Scalar(DT_FLOAT, options_.Number("nms_iou_threshold")), g_.Float(just_below)},
                  {{"pad_to_max_output_size", true}});
  }

  Value Rows(Value table, Value indices) { return g_.Add("GatherV2", {table, indices, g_.Int(0)}); }

  // Whether each of 0 to size - 1 is below `count`.
  Value IsAmongFirst(int64_t size, Value count) {
    return g_.Add("Less", {g_.Add("Range", {g_.Int(0), g_.Int(size), g_.Int(1)}), count});
  }

  // Each anchor competes with its best score, and those that are kept give their best classes.
  void ByBestClass() {
    const Value chosen = Suppress(g_.Add("Max", {scores_, g_.Int(1)}), max_detections_);
    const int64_t kept = std::min(classes_of_each_, classes_);
    const Value best = g_.Add("TopKV2", {Rows(scores_, chosen), g_.Int(kept)});
    const Value anchors = g_.Add("Tile", {g_.Reshape(chosen, {-1, 1}), g_.IntList({1, kept})});
    SetOutputs(max_detections_, kept, classes_of_each_, anchors, NodeWriter::Output(best, 1), best,
               NodeWriter::Output(chosen, 1));
  }

  // Each class is suppressed alone, and then the best of all are kept.
  void ByClass() {
    const int64_t each =
        std::min<int64_t>(options_.Count("detections_per_class", 1, 100), max_detections_);
    const Value by_class = g_.Transpose(scores_, {1, 0});
    const Value columns = g_.Add("Unpack", {by_class}, {{"num", classes_}});
    std::vector<Value> lists, counts;
    for (int64_t i = 0; i < classes_; ++i) {
      lists.push_back(Suppress(NodeWriter::Output(columns, i), each));
      counts.push_back(NodeWriter::Output(lists.back(), 1));
    }
    const Value anchors = g_.Add("Pack", lists), found = g_.Add("Pack", counts);
    const Value scores = g_.Add("GatherV2", {by_class, anchors, g_.Int(1)}, {{"batch_dims", 1}});
    const Value is_real = IsAmongFirst(each, g_.Reshape(found, {-1, 1}));
    const Value ranked = g_.Add("SelectV2", {is_real, scores, g_.Float(-INFINITY)});
    const int64_t size = std::min(max_detections_, classes_ * each);
    const Value best = g_.Add("TopKV2", {g_.Reshape(ranked, {-1}), g_.Int(size)});
    const Value places = NodeWriter::Output(best, 1);
    const Value count = g_.Add("Minimum", {g_.Add("Sum", {found, g_.Int(0)}), g_.Int(size)});
    SetOutputs(size, 1, 1, Rows(g_.Reshape(anchors, {-1}), places),
               g_.Add("FloorDiv", {places, g_.Int(each)}), best, count);
  }

  // `anchors`, `classes` and `scores` are [rows, columns], and their first `count` rows are real.
  // In the outputs a row has `stride` places.
  void SetOutputs(int64_t rows, int64_t columns, int64_t stride, Value anchors, Value classes,
                  Value scores, Value count) {
    const int64_t total = max_detections_ * classes_of_each_;
    const Value is_real = g_.Reshape(IsAmongFirst(rows, count), {-1, 1, 1});
    const int64_t paddings[] = {0, total / stride - rows, 0, stride - columns, 0, 0};
    const auto set = [&](int output, Value value, int64_t width, Ints shape) {
      value = g_.Add("SelectV2", {is_real, g_.Reshape(value, {rows, columns, width}), g_.Float(0)});
      if (rows * columns < total)
        value = g_.Add("Pad", {value, g_.Reshape(g_.IntList(paddings), {3, 2})});
      SetOutput(output, value, shape);
    };
    set(0, Rows(boxes_, anchors), 4, {1, total, 4});
    set(1, g_.Cast(classes, DT_FLOAT), 1, {1, total});
    set(2, scores, 1, {1, total});
    SetOutput(3, g_.Cast(count, DT_FLOAT), {1});
  }

  // Converters do not know a custom operator's results, so files say little that is true of them.
  void SetOutput(int output, Value value, Ints shape) {
    op_.subgraph.Redeclare(op_.OutputIndex(output), DT_FLOAT, shape);
    op_.SetStored(g_.Reshape(value, shape), output);
  }

  const Operator& op_;
  NodeWriter& g_;
  const CustomOptions options_;
  const int64_t max_detections_, classes_, classes_of_each_;
  const Value boxes_, scores_;
};

void DetectionPostProcess(const Operator& op) { Detector(op).Translate(); }

constexpr Rule kRules[] = {
    {Builtin::NON_MAX_SUPPRESSION_V4, NonMaxSuppression, "NonMaxSuppressionV4"},
    {Builtin::NON_MAX_SUPPRESSION_V5, NonMaxSuppression, "NonMaxSuppressionV5"},
    {Builtin::CUSTOM, DetectionPostProcess, "", "TFLite_Detection_PostProcess"},
};

}  // namespace

Rules DetectionRules() { return kRules; }

}  // namespace runnel::internal::tflite
