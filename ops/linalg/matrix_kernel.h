// The kernel that all ops on batches of matrices share. An op gives a function for one matrix.
#pragma once

#include <array>

#include "runnel/ops/kernel/dispatch.h"
#include "runnel/ops/kernel/kernel.h"
#include "runnel/ops/linalg/dense/worker.h"

namespace runnel::internal::linalg {

// The attrs of these names. Those that an op lacks are false.
struct MatrixOptions {
  bool adjoint;
  bool lower;
  bool full_matrices;
  bool computes_vectors;  // `compute_v` or `compute_uv`.
  bool partial_pivoting;
  bool perturb_singular;
};

// The inputs and outputs at one place in the batch. A vector is a matrix of one row, and a scalar
// has one column too.
struct MatrixCall {
  static constexpr int kMaxInputs = 4;
  static constexpr int kMaxOutputs = 3;

  struct Operand {
    template <typename T>
    MatrixSpan<T> As() const {
      return {reinterpret_cast<T*>(data), rows, columns, columns};
    }

    char* data;
    int64_t rows;
    int64_t columns;
    int64_t bytes;
  };

  // It must not be written.
  template <typename T>
  MatrixSpan<T> input(int i = 0) const {
    return operands[i].As<T>();
  }
  template <typename T>
  MatrixSpan<T> output(int i = 0) const {
    return operands[kMaxInputs + i].As<T>();
  }

  std::array<Operand, kMaxInputs + kMaxOutputs> operands;
  MatrixOptions options;
};

// What is wrong with a matrix, in words that follow "the matrix"; null if nothing is.
using Fault = const char*;
inline constexpr Fault kNotInvertible = "is not invertible";

using MatrixFunction = Fault (*)(const MatrixCall& call, Worker worker);

// The rough cost of one call.
struct MatrixCost {
  double nanoseconds_per_element;  // For each element of all the inputs.
  // For each of those, times the length of a side of the first input, where that is the shorter.
  double multiply_adds;
};

// Calls `function` for each matrix of the batch. The threads share the batch, or else the work on
// each matrix. An error names the first matrix that has a fault.
//
// If the op `broadcasts`, its two inputs' batches broadcast to that of its output.
Kernel MatrixKernel(KernelSetup& s, MatrixFunction function, MatrixCost cost,
                    bool broadcasts = false);

// The instance of a function template for the type of the first input.
#define RUNNEL_FOR_MATRIX_TYPE(setup, function) \
  ForType(InexactTypes(), (setup).input_type(0), []<typename T>() { return &function<T>; })

// The specs of the attr T that most of the ops have, and most of those that TensorFlow has retired.
inline constexpr char kMatrixTypes[] = "T: {double, float, half, complex64, complex128}";
inline constexpr char kRealMatrixTypes[] = "T: {double, float}";

// Begins an op and then its twin from before TensorFlow 1.0, whose name begins with "Batch", and
// has `finish` complete both.
void DefineWithBatchTwin(OpRegistry& registry, absl::string_view name, absl::string_view doc,
                         void (*finish)(OpBuilder& op, bool is_twin));

}  // namespace runnel::internal::linalg
