// Running sums and products.

#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/compute/fold.h"
#include "runnel/ops/kernel/dispatch.h"
#include "runnel/ops/kernel/kernel.h"
#include "runnel/ops/reduction/axis_tiles.h"
#include "runnel/ops/reduction/register.h"

namespace runnel::internal {
namespace {

absl::Status ScanShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(1), 0, "axis"));
  const std::optional<int64_t> axis = c.input_int(1);
  if (axis && !c.input(0).unknown_rank()) {
    RUNNEL_RETURN_IF_ERROR(NormalizeAxis(*axis, c.input(0).rank()).status());
  }
  return UnchangedShape(c);
}

// `length` rows of `width` elements, the first at offset `first` and each `step` after the last.
struct ScanRows {
  int64_t first;
  int64_t step;
  int64_t length;
  int64_t width;
  bool exclusive;
};

template <typename F>
void ScanTile(const void* input, void* output, const ScanRows rows) {
  using T = typename F::Element;
  using Total = typename F::Total;
  const auto advance = [&](Total& total, int64_t at) {
    const Total next = F::Combine(total, F::Term(static_cast<const T*>(input)[at]));
    static_cast<T*>(output)[at] = static_cast<T>(rows.exclusive ? total : next);
    total = next;
  };
  if (rows.width == 1) {
    Total total = F::Identity();
    ForEachRow(rows.length, 1, [&](int64_t i) { advance(total, rows.first + i * rows.step); });
    return;
  }
  Total totals[AxisTiles::kWidth];
  std::fill_n(totals, rows.width, F::Identity());
  ForEachRow(rows.length, rows.width, [&](int64_t i) {
    for (int64_t c = 0; c < rows.width; ++c) advance(totals[c], rows.first + i * rows.step + c);
  });
}

using ScanLoop = void (*)(const void*, void*, ScanRows);

template <Fold kFold>
ScanLoop PickLoop(DataType type) {
  return ForType(NumberTypes(), type, []<typename T>() -> ScanLoop {
    // Wrapping arithmetic gives signed and unsigned integers the same bits.
    if constexpr (std::is_integral_v<T>) {
      return &ScanTile<Folding<kFold, std::make_unsigned_t<T>>>;
    } else {
      return &ScanTile<Folding<kFold, T>>;
    }
  });
}

absl::StatusOr<Kernel> Scan(ScanLoop loop, KernelSetup& s) {
  s.AllowInPlace(0);
  return [loop, tiles = AxisTiles(s.input(0), s.ints(1)[0]), reverse = s.attr("reverse").Bool(),
          exclusive = s.attr("exclusive").Bool()](KernelContext& c) {
    const int64_t start = reverse ? (tiles.length() - 1) * tiles.stride() : 0;
    const int64_t step = reverse ? -tiles.stride() : tiles.stride();
    c.ParallelFor(tiles.count(), 3 + tiles.elements_each(), [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const AxisTiles::Tile tile = tiles[i];
        loop(c.input(0), c.output(),
             {tile.first + start, step, tiles.length(), tile.width, exclusive});
      }
    });
  };
}

void Define(OpRegistry& registry, absl::string_view name, ScanLoop (*pick)(DataType),
            absl::string_view doc) {
  registry.Define(name)
      .Doc(doc)
      .Input("x: T")
      .Parameter("axis: Tidx")
      .Output("out: T")
      .Attr("exclusive: bool = false")
      .Attr("reverse: bool = false")
      .Attr("T: {numbertype}")
      .Attr("Tidx: {int32, int64} = DT_INT32")
      .ComputesInFloat()
      .Shape(ScanShape)
      .Kernel([pick](KernelSetup& s) { return Scan(pick(s.input_type(0)), s); });
}

}  // namespace

void RegisterScanOps(OpRegistry& registry) {
  Define(registry, "Cumsum", PickLoop<Fold::kSum>, "Gives the running sums along an axis.");
  Define(registry, "Cumprod", PickLoop<Fold::kProduct>,
         "Gives the running products along an axis.");
}

}  // namespace runnel::internal
