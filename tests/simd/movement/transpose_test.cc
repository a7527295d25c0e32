#include "runnel/simd/movement/transpose.h"

#include <cstring>

#include "tests/simd/number_types.h"

namespace runnel::internal::simd {
namespace {

// The plane's steps count elements here. Elements outside the plane must stay as they are.
void ExpectNaiveResult(PlaneLoop loop, Plane plane, int64_t first) {
  const int64_t bytes = plane.run_bytes;
  plane.source_row_step *= bytes;
  plane.source_column_step *= bytes;
  plane.destination_row_step *= bytes;
  plane.destination_column_step *= bytes;
  const std::vector<char> source =
      RandomNumbers<char>((plane.rows + 1) * (plane.columns + 1) * bytes);
  const char* const from = &source[first * bytes];
  std::vector<char> want(source.size()), got = want;
  for (int64_t row = 0; row < plane.rows; ++row) {
    for (int64_t column = 0; column < plane.columns; ++column) {
      std::memcpy(&want[row * plane.destination_row_step + column * bytes],
                  from + row * plane.source_row_step + column * plane.source_column_step, bytes);
    }
  }
  loop(plane, from, got.data());
  EXPECT_TRUE(got == want) << plane.rows << " x " << plane.columns << " of " << bytes << " bytes";
}

template <typename Body>
void ForEachSize(const Body& body) {
  ForEachTarget([&] {
    for (const int64_t bytes : {1, 2, 4, 8}) {
      for (const int64_t rows : {1, 2, 3, 4, 5, 8, 15, 16, 19, 67}) {
        for (const int64_t columns : {1, 2, 3, 4, 7, 8, 9, 16, 33, 75}) {
          for (const int64_t gap : {0, 1}) body(bytes, rows, columns, gap);
        }
      }
    }
  });
}

TEST(TransposeTest, TransposesDenseAndPaddedPlanes) {
  ForEachSize([](int64_t bytes, int64_t rows, int64_t columns, int64_t gap) {
    ExpectNaiveResult(TransposeLoop(bytes), {rows, columns, bytes, 1, rows + gap, columns + gap, 1},
                      0);
  });
}

TEST(TransposeTest, ReversesEachRow) {
  ForEachSize([](int64_t bytes, int64_t rows, int64_t columns, int64_t gap) {
    ExpectNaiveResult(ReverseLoop(bytes),
                      {rows, columns, bytes, columns + gap, -1, columns + gap, 1}, columns - 1);
  });
}

}  // namespace
}  // namespace runnel::internal::simd
