#include "runnel/testing/test_images.h"

#include <stdexcept>

#include "runnel/testing/run_op.h"
#include "runnel/testing/test_tensors.h"

namespace runnel::test {
namespace {

TestImage RandomImage(const TensorShape& shape, uint64_t seed, absl::string_view encoder,
                      const AttrMap& attrs) {
  if (shape.rank() != 3 || !shape.IsFullyDefined()) {
    throw std::invalid_argument(
        internal::Text("an image's shape is [height, width, channels], got ", shape));
  }
  const Tensor pixels = RandomTensor(DT_UINT8, shape, seed, 0, 256);
  const absl::StatusOr<Tensor> file = RunOp(encoder, {pixels}, attrs);
  if (!file.ok()) throw std::invalid_argument(std::string(file.status().message()));
  return {pixels, file->scalar<std::string>()()};
}

}  // namespace

TestImage RandomPng(const TensorShape& shape, uint64_t seed) {
  return RandomImage(shape, seed, "EncodePng", {});
}

TestImage RandomJpeg(const TensorShape& shape, uint64_t seed) {
  return RandomImage(shape, seed, "EncodeJpeg", {{"quality", 100}, {"chroma_downsampling", false}});
}

}  // namespace runnel::test
