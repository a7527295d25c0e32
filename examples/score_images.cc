// Writes labelled images into a TFRecord file. Then one graph parses, decodes, resizes and scores
// them, a batch at a time.
//
//   score_images [FILE.tfrecord[.gz]]

#include <algorithm>
#include <iostream>
#include <random>
#include <string>
#include <vector>

#include "runnel/cc_api/runnel.h"

using namespace runnel;

constexpr int kImages = 50;
constexpr size_t kBatchSize = 16;
constexpr int kSide = 32;
constexpr const char* kClassNames[] = {"red", "green", "blue"};

// Noise of some size, with a disc in the colour that `label` names.
Tensor DrawImage(int label, std::mt19937& random) {
  const int height = 40 + random() % 40;
  const int width = 40 + random() % 40;
  Tensor image(DT_UINT8, {height, width, 3});
  auto pixels = image.tensor<uint8_t, 3>();
  for (int y = 0; y < height; ++y) {
    for (int x = 0; x < width; ++x) {
      for (int channel = 0; channel < 3; ++channel) pixels(y, x, channel) = random() % 128;
      const int dy = y - height / 2, dx = x - width / 2;
      if (dy * dy + dx * dx < 15 * 15) pixels(y, x, label) = 255;
    }
  }
  return image;
}

absl::Status WriteImages(const std::string& path) {
  Scope root = Scope::NewRootScope();
  auto image = ops::Placeholder(root, DT_UINT8);
  const Output encoders[] = {ops::EncodePng(root, image), ops::EncodeJpeg(root, image)};
  ClientSession session(root);

  RUNNEL_ASSIGN_OR_RETURN(RecordWriter writer, RecordWriter::Open(path));
  std::mt19937 random(1);
  for (int i = 0; i < kImages; ++i) {
    const int label = random() % 3;
    std::vector<Tensor> file;
    RUNNEL_RETURN_IF_ERROR(
        session.Run({{image, DrawImage(label, random)}}, {encoders[i % 2]}, &file));
    RUNNEL_RETURN_IF_ERROR(writer.Write(
        MakeExample({{"image/encoded", file[0].scalar<std::string>()()}, {"label", label}})));
  }
  std::cout << "Wrote " << kImages << " images to " << path << "\n";
  return writer.Close();
}

// From a vector of files to floats of shape [files, kSide, kSide, 3]. The images differ in size, so
// a loop resizes each before they are stacked.
Output DecodeAndResize(const Scope& scope, const Output& files) {
  const Output count = ops::Size(scope, files);
  const Output empty = ops::TensorListReserve(scope, {kSide, kSide, 3}, count, DT_FLOAT);
  const FlowResults last = While(
      scope, {0, empty},
      [&](const Scope& s, const OutputList& v) { return ops::Less(s, v[0], count); },
      [&](const Scope& s, const OutputList& v) {
        auto image = ops::DecodeImage(s, ops::Gather(s, files, v[0]),
                                      ops::DecodeImage::Channels(3).ExpandAnimations(false));
        auto resized = ops::ResizeBilinear(s, ops::ExpandDims(s, image, 0), {kSide, kSide},
                                           ops::ResizeBilinear::HalfPixelCenters(true));
        auto item = ops::Reshape(s, resized, {kSide, kSide, 3});
        return OutputList{v[0] + 1, ops::TensorListSetItem(s, v[1], v[0], item)};
      });
  return ops::TensorListStack(scope, last[1], {kSide, kSide, 3}, DT_FLOAT);
}

absl::Status ScoreImages(const std::string& path) {
  Scope root = Scope::NewRootScope();
  auto records = ops::Placeholder(root, DT_STRING, ops::Placeholder::Shape({-1}));
  // An empty default makes a feature required.
  const Tensor no_strings(DT_STRING, {0}), no_integers(DT_INT64, {0});
  auto parsed = ops::ParseExample(root, records, /*names=*/no_strings, /*sparse_keys=*/{},
                                  {"image/encoded", "label"}, {no_strings, no_integers},
                                  /*sparse_types=*/{}, {TensorShape(), TensorShape()});
  const Output images = DecodeAndResize(root.NewSubScope("decode"), parsed.dense_values[0]);
  // The classifier: the brighter a channel is, the likelier its class.
  auto scores = ops::Softmax(root, ops::Mean(root, images, {1, 2}) / 8.f);
  auto guesses = ops::ArgMax(root, scores, 1);

  ClientSession session(root);
  RUNNEL_ASSIGN_OR_RETURN(const Callable score,
                          session.Prepare({records}, {parsed.dense_values[1], guesses, scores}));
  RUNNEL_ASSIGN_OR_RETURN(RecordReader reader, RecordReader::Open(path));
  int64_t total = 0, right = 0;
  while (true) {
    std::vector<std::string> batch;
    for (std::string record; batch.size() < kBatchSize && reader.Next(&record);) {
      batch.push_back(record);
    }
    if (batch.empty()) break;
    Tensor feed(DT_STRING, {std::ssize(batch)});
    std::ranges::move(batch, feed.flat<std::string>().begin());
    std::vector<Tensor> outputs;
    RUNNEL_RETURN_IF_ERROR(score.Run({feed}, &outputs));

    const auto labels = outputs[0].vec<int64_t>(), guessed = outputs[1].vec<int64_t>();
    std::cout << "Image " << total << " begins a batch of " << batch.size() << ", and is "
              << kClassNames[guessed(0)] << " with a score of "
              << outputs[2].matrix<float>()(0, guessed(0)) << "\n";
    for (int64_t i = 0; i < std::ssize(batch); ++i, ++total) right += guessed(i) == labels(i);
  }
  RUNNEL_RETURN_IF_ERROR(reader.status());
  std::cout << right << " of " << total << " images match their labels\n";
  return absl::OkStatus();
}

int main(int argc, char** argv) {
  const std::string path = argc > 1 ? argv[1] : "images.tfrecord";
  absl::Status status = WriteImages(path);
  if (status.ok()) status = ScoreImages(path);
  if (!status.ok()) std::cerr << status << "\n";
  return status.ok() ? 0 : 1;
}
