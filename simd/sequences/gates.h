// The element-wise parts of recurrent cells, forwards and backwards. Each call does one member of a
// batch, so the arrays have an element for each of `cells`, or for each gate of each.
#pragma once

#include <cstddef>

namespace runnel::internal::simd {

struct LstmLayout {
  size_t cells;
  // Where these gates start in a row of all four. The input gate is first, the output gate last.
  size_t candidate;
  size_t forget;
  const float* peepholes[3];  // Of the input, forget and output gates; or all null.
};

// What a step gives, under TensorFlow's names: the input gate, the state, the forget and output
// gates, the candidate, the state's tanh, and the output.
template <typename T>
struct LstmValues {
  T *i, *cs, *f, *o, *ci, *co, *h;
};

// `sums` are the gates before their activations. The state is clipped to [-clip, clip].
void StepLstm(const LstmLayout& layout, float forget_bias, float clip, const float* sums,
              const float* cs_prev, const LstmValues<float>& out);

struct LstmGradients {
  const float* cs;  // These two come from outside the recurrence.
  const float* h;
  const float* later_h;  // From the next step.
  float* carried_cs;     // From the next step, and then for the one before.
  float* sums;
  float* peepholes[3];  // Added to, if there are peepholes.
};
// It does not read `values.h`, and passes gradients through the clipping.
void UnstepLstm(const LstmLayout& layout, const float* cs_prev,
                const LstmValues<const float>& values, const LstmGradients& gradients);

// From the sums of both gates: the reset gate r, the update gate u, and r * h_prev.
void OpenGruGates(size_t cells, const float* sums, const float* h_prev, float* r, float* u,
                  float* reset);
// From the candidate's sums: the candidate c, and the output h.
void UpdateGru(size_t cells, const float* sums, const float* h_prev, const float* u, float* c,
               float* h);

struct GruValues {
  const float *h_prev, *r, *u, *c, *d_h;
};
// The gradients of the sums of the candidate and of the update gate.
void UnupdateGru(size_t cells, const GruValues& values, float* d_c_sums, float* d_u_sums);
// `d_reset` comes as the gradient of r * h_prev, and leaves as the part of h_prev's gradient that
// does not pass through the gates' weights.
void UnresetGru(size_t cells, const GruValues& values, float* d_reset, float* d_r_sums);

}  // namespace runnel::internal::simd
