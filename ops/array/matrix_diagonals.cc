// Ops that make, read and replace the diagonals of batches of matrices.

#include <algorithm>

#include "runnel/base/interrupt_watch.h"
#include "runnel/ops/array/copy_plan.h"
#include "runnel/ops/array/parameters.h"
#include "runnel/ops/array/register.h"
#include "runnel/ops/compute/run_mover.h"

namespace runnel::internal {
namespace {

// The diagonals from `lower` to `upper`. The main one is 0, and those above it are positive.
struct Band {
  int64_t count() const { return upper - lower + 1; }
  // The dimensions that a packed band has for each matrix.
  int packed_rank() const { return lower == upper ? 1 : 2; }
  int64_t LongestDiagonal(int64_t rows, int64_t columns) const {
    if (rows == kUnknownDim || columns == kUnknownDim) return kUnknownDim;
    return std::min(rows + std::min<int64_t>(upper, 0), columns - std::max<int64_t>(lower, 0));
  }

  int64_t lower = 0;
  int64_t upper = 0;
};

// The first versions have no input `k`, and mean the main diagonal.
absl::StatusOr<std::optional<Band>> ReadBand(ShapeContext& c, int input) {
  if (input >= c.num_inputs()) return Band();
  const int64_t count = c.input(input).num_elements();
  if (c.input(input).rank() > 1 || count == 0 || count > 2) {
    return InvalidArgument("k must be a scalar or a vector of 1 or 2, got shape ", c.input(input));
  }
  const std::optional<Dims> k = c.input_ints(input);
  if (!k) return std::nullopt;
  if (k->front() > k->back()) return InvalidArgument("k must not descend, got ", *k);
  return Band{k->front(), k->back()};
}

Band ReadBand(const KernelSetup& s, int input) {
  if (input >= s.num_inputs()) return {};
  const Dims k = s.ints(input);
  return {k.front(), k.back()};
}

// The shape of the band of `matrices`, packed with one row for each diagonal.
absl::StatusOr<PartialShape> PackedShape(const PartialShape& matrices, Band band) {
  const int64_t rows = matrices.dim(-2);
  const int64_t columns = matrices.dim(-1);
  if ((rows != kUnknownDim && band.lower < 0 && -band.lower >= rows) ||
      (columns != kUnknownDim && band.upper > 0 && band.upper >= columns)) {
    return InvalidArgument("diagonals ", band.lower, " to ", band.upper,
                           " are not all within matrices of shape ", matrices);
  }
  PartialShape packed = matrices.Subshape(0, -2);
  if (band.packed_rank() == 2) packed.AddDim(band.count());
  packed.AddDim(band.LongestDiagonal(rows, columns));
  return packed;
}

// Copies between matrices and their packed band, in which the uppermost diagonal comes first and
// short ones are aligned as the attr `align` says.
class BandCopy {
 public:
  BandCopy(const KernelSetup& s, const TensorShape& matrices, Band band)
      : type_(s.output_type(0)),
        batch_(matrices.Count(0, -2)),
        rows_(matrices.dim(-2)),
        columns_(matrices.dim(-1)),
        band_(band) {
    const std::string& align = s.attr("align").String();
    upper_at_right_ = align.starts_with("RIGHT");
    lower_at_right_ = align.ends_with("RIGHT");
  }

  void Pack(const KernelContext& c, const void* matrices, void* packed) const {
    Copy(c, matrices, packed, /*packs=*/true);
  }
  void Unpack(const KernelContext& c, const void* packed, void* matrices) const {
    Copy(c, packed, matrices, /*packs=*/false);
  }

 private:
  // A diagonal is planned as it is copied, since a band may have any number of them.
  void Copy(const KernelContext& c, const void* source, void* destination, bool packs) const {
    const int64_t longest = band_.LongestDiagonal(rows_, columns_);
    const int64_t last = std::min(band_.upper, columns_ - 1);
    for (int64_t k = std::max(band_.lower, 1 - rows_); k <= last; ++k) {
      const int64_t length = Band{k, k}.LongestDiagonal(rows_, columns_);
      const bool at_right = (k >= 0 && upper_at_right_) || (k <= 0 && lower_at_right_);
      int64_t from = k >= 0 ? k : -k * columns_;
      int64_t to = (band_.upper - k) * longest + (at_right ? longest - length : 0);
      CopyAxis axes[] = {{batch_, rows_ * columns_, band_.count() * longest},
                         {length, columns_ + 1, 1}};
      if (!packs) {
        std::swap(from, to);
        for (CopyAxis& axis : axes) std::swap(axis.source_stride, axis.destination_stride);
      }
      StridedCopy(type_, axes, from, to)(c, source, destination);
      NoteWork(100 + kStepNanoseconds * static_cast<double>(batch_ * length));
    }
  }

  DataType type_;
  int64_t batch_;
  int64_t rows_;
  int64_t columns_;
  Band band_;
  bool upper_at_right_;
  bool lower_at_right_;
};

StridedCopy FillAll(const KernelSetup& s) {
  return {s.output_type(0), {{s.output(0).num_elements(), 0, 1}}};
}

// The rows and the columns, where -1 asks for the fewest that hold the band.
absl::StatusOr<PartialShape> MatrixSize(ShapeContext& c, Band band, int64_t length) {
  std::optional<int64_t> rows = -1;
  std::optional<int64_t> columns = -1;
  if (c.num_inputs() > 1) {
    RUNNEL_ASSIGN_OR_RETURN(rows, ScalarParameter(c, 2, "num_rows"));
    RUNNEL_ASSIGN_OR_RETURN(columns, ScalarParameter(c, 3, "num_cols"));
  }
  if (!rows || !columns || length == kUnknownDim) {
    return PartialShape({rows.value_or(kUnknownDim), columns.value_or(kUnknownDim)});
  }
  const int64_t least_rows = length - std::min<int64_t>(band.upper, 0);
  const int64_t least_columns = length + std::max<int64_t>(band.lower, 0);
  if (*rows == -1 && *columns == -1) rows = columns = std::max(least_rows, least_columns);
  if (*rows == -1) rows = least_rows;
  if (*columns == -1) columns = least_columns;
  if (*rows < least_rows || *columns < least_columns ||
      (*rows != least_rows && *columns != least_columns)) {
    return InvalidArgument("diagonals ", band.lower, " to ", band.upper, " of length ", length,
                           " do not fit ", *rows, " rows and ", *columns, " columns");
  }
  return PartialShape({*rows, *columns});
}

absl::Status MatrixDiagShape(ShapeContext& c) {
  const PartialShape& diagonal = c.input(0);
  RUNNEL_RETURN_IF_ERROR(CheckRankAtLeast(diagonal, 1, "diagonal"));
  if (c.num_inputs() > 1) RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(4), 0, "padding_value"));
  RUNNEL_ASSIGN_OR_RETURN(const std::optional<Band> band, ReadBand(c, 1));
  if (!band || diagonal.unknown_rank()) return absl::OkStatus();
  if (band->count() > 1 && (diagonal.rank() < 2 || !DimsAgree(diagonal.dim(-2), band->count()))) {
    return InvalidArgument("diagonal must have a row for each of the diagonals ", band->lower,
                           " to ", band->upper, ", got shape ", diagonal);
  }
  RUNNEL_ASSIGN_OR_RETURN(const PartialShape size, MatrixSize(c, *band, diagonal.dim(-1)));
  c.set_output(0, Concatenate(diagonal.Subshape(0, -band->packed_rank()), size));
  return absl::OkStatus();
}

absl::StatusOr<Kernel> MatrixDiag(KernelSetup& s) {
  return [fill = FillAll(s), padded = s.num_inputs() > 1, zero = ZeroElement(s.output_type(0)),
          band = BandCopy(s, s.output(0), ReadBand(s, 1))](KernelContext& c) {
    fill(c, padded ? c.input(4) : zero, c.output(0));
    band.Unpack(c, c.input(0), c.output(0));
  };
}

absl::Status MatrixDiagPartShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckRankAtLeast(c.input(0), 2, "input"));
  if (c.num_inputs() > 1) RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(2), 0, "padding_value"));
  RUNNEL_ASSIGN_OR_RETURN(const std::optional<Band> band, ReadBand(c, 1));
  if (!band) return absl::OkStatus();
  RUNNEL_ASSIGN_OR_RETURN(const PartialShape packed, PackedShape(c.input(0), *band));
  c.set_output(0, packed);
  return absl::OkStatus();
}

absl::StatusOr<Kernel> MatrixDiagPart(KernelSetup& s) {
  const Band band = ReadBand(s, 1);
  return [fill = FillAll(s), padded = band.count() > 1,
          copy = BandCopy(s, s.input(0), band)](KernelContext& c) {
    if (padded) fill(c, c.input(2), c.output(0));
    copy.Pack(c, c.input(0), c.output(0));
  };
}

absl::Status MatrixSetDiagShape(ShapeContext& c) {
  PartialShape shape = c.input(0);
  const PartialShape& diagonal = c.input(1);
  RUNNEL_RETURN_IF_ERROR(CheckRankAtLeast(shape, 2, "input"));
  RUNNEL_RETURN_IF_ERROR(CheckRankAtLeast(diagonal, 1, "diagonal"));
  RUNNEL_ASSIGN_OR_RETURN(const std::optional<Band> band, ReadBand(c, 2));
  if (band) {
    RUNNEL_ASSIGN_OR_RETURN(const PartialShape packed, PackedShape(shape, *band));
    if (!packed.IsCompatibleWith(diagonal)) {
      return InvalidArgument("diagonal must have shape ", packed, " for an input of shape ", shape,
                             ", got ", diagonal);
    }
    const PartialShape batch = diagonal.Subshape(0, -band->packed_rank());
    shape = MergeShapes(shape, Concatenate(batch, PartialShape::OfRank(2)));
  }
  c.set_output(0, shape);
  return absl::OkStatus();
}

absl::StatusOr<Kernel> MatrixSetDiag(KernelSetup& s) {
  s.AllowInPlace(0);
  return [whole = StridedCopy(s.output_type(0), {{s.output(0).num_elements(), 1, 1}}),
          band = BandCopy(s, s.output(0), ReadBand(s, 2))](KernelContext& c) {
    if (c.input(0) != c.output(0)) whole(c, c.input(0), c.output(0));
    band.Unpack(c, c.input(1), c.output(0));
  };
}

// Version 0 has the name from before TensorFlow 0.11. Version 2 adds a band of diagonals, and
// version 3 their alignment.
OpBuilder DefineVersion(OpRegistry& registry, absl::string_view name, int version,
                        absl::string_view doc) {
  constexpr const char* kDetails[] = {" the main diagonal.", " the diagonals `k`, aligned left.",
                                      " the diagonals `k`, aligned as `align` says."};
  OpBuilder op = registry.Define(version > 1 ? Text(name, "V", version)
                                             : Text(version == 0 ? "Batch" : "", name));
  op.Doc(Text(doc, kDetails[std::max(version - 1, 0)])).Attr("T: type");
  if (version == 3) {
    op.Attr("align: {'LEFT_RIGHT', 'RIGHT_LEFT', 'LEFT_LEFT', 'RIGHT_RIGHT'} = 'RIGHT_LEFT'");
  }
  return op;
}

}  // namespace

void RegisterMatrixDiagonalOps(OpRegistry& registry) {
  for (int version = 0; version <= 3; ++version) {
    OpBuilder make = DefineVersion(registry, "MatrixDiag", version, "Makes matrices from");
    make.Input("diagonal: T").Output("output: T").Shape(MatrixDiagShape).Kernel(MatrixDiag);
    OpBuilder read = DefineVersion(registry, "MatrixDiagPart", version, "Takes from each matrix");
    read.Input("input: T").Output("diagonal: T").Shape(MatrixDiagPartShape).Kernel(MatrixDiagPart);
    OpBuilder set = DefineVersion(registry, "MatrixSetDiag", version, "Replaces in each matrix");
    set.Input("input: T").Input("diagonal: T").Output("output: T");
    set.Shape(MatrixSetDiagShape).Kernel(MatrixSetDiag);
    if (version <= 1) continue;
    make.Parameter("k: int32").Parameter("num_rows: int32").Parameter("num_cols: int32");
    make.Input("padding_value: T");
    read.Parameter("k: int32").Input("padding_value: T");
    set.Parameter("k: int32");
  }
}

}  // namespace runnel::internal
