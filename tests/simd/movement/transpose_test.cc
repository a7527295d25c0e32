#include "runnel/simd/movement/transpose.h"

#include <numeric>
#include <vector>

#include "tests/simd/for_each_target.h"

namespace runnel::internal::simd {
namespace {

// The plane's steps count elements here. Elements outside the plane must stay as they are.
void ExpectNaiveResult(PlaneLoop loop, Plane plane, int64_t first) {
  const int64_t size = (plane.rows + 1) * (plane.columns + 1);
  std::vector<uint32_t> source(size);
  std::iota(source.begin(), source.end(), 0x7f800001);  // Signalling NaNs keep their bits.
  std::vector<uint32_t> want(size);
  for (int64_t row = 0; row < plane.rows; ++row) {
    for (int64_t column = 0; column < plane.columns; ++column) {
      want[row * plane.destination_row_step + column] =
          source[first + row * plane.source_row_step + column * plane.source_column_step];
    }
  }
  plane.source_row_step *= 4;
  plane.source_column_step *= 4;
  plane.destination_row_step *= 4;
  std::vector<uint32_t> got(size);
  loop(plane, reinterpret_cast<const char*>(&source[first]), reinterpret_cast<char*>(got.data()));
  EXPECT_EQ(got, want) << plane.rows << " x " << plane.columns;
}

template <typename Body>
void ForEachSize(const Body& body) {
  ForEachTarget([&] {
    for (const int64_t rows : {1, 2, 3, 4, 5, 8, 9, 19}) {
      for (const int64_t columns : {1, 2, 3, 4, 7, 8, 9, 16, 33, 75}) {
        for (const int64_t gap : {0, 1}) body(rows, columns, gap);
      }
    }
  });
}

TEST(TransposeTest, TransposesDenseAndPaddedPlanes) {
  ForEachSize([](int64_t rows, int64_t columns, int64_t gap) {
    ExpectNaiveResult(TransposeLoop(), {rows, columns, 4, 1, rows + gap, columns + gap, 4}, 0);
  });
}

TEST(TransposeTest, ReversesEachRow) {
  ForEachSize([](int64_t rows, int64_t columns, int64_t gap) {
    ExpectNaiveResult(ReverseLoop(), {rows, columns, 4, columns + gap, -1, columns + gap, 4},
                      columns - 1);
  });
}

}  // namespace
}  // namespace runnel::internal::simd
