#include "runnel/simd/sequences/gates.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/sequences/gates.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "runnel/simd/cpu/partial_vector-inl.h"
#include "runnel/simd/elementwise/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

using math::Floats;
using math::Splat;

constexpr size_t kLanes = hn::MaxLanes(hn::ScalableTag<float>());

// One vector's worth of cells. The bodies are long, so one masked form serves whole vectors too.
class Cells {
 public:
  HWY_INLINE Cells(size_t at, size_t cells) : at_(at), lanes_(std::min(kLanes, cells - at)) {}

  HWY_INLINE Floats operator()(const float* array) const { return lanes_.Read(array + at_); }
  HWY_INLINE void Write(Floats x, float* array) const { lanes_.Write(x, array + at_); }

 private:
  size_t at_;
  FirstLanes<float> lanes_;
};

HWY_INLINE Floats SigmoidSlope(Floats y) { return y * (Splat(1) - y); }
HWY_INLINE Floats TanhSlope(Floats y) { return Splat(1) - y * y; }

// The state's tanh waits for the gates, so it has a loop of its own, whose rounds can overlap.
void LstmStep(const LstmLayout& layout, float forget_bias, float clip, const float* sums,
              const float* cs_prev, const LstmValues<float>& out) {
  const size_t cells = layout.cells;
  const bool peeps = layout.peepholes[0] != nullptr;
  for (size_t at = 0; at < cells; at += kLanes) {
    const Cells v(at, cells);
    const Floats before = v(cs_prev);
    Floats i = v(sums), f = v(sums + layout.forget) + Splat(forget_bias);
    if (peeps) {
      i = i + before * v(layout.peepholes[0]);
      f = f + before * v(layout.peepholes[1]);
    }
    i = math::Sigmoid(i);
    f = math::Sigmoid(f);
    const Floats ci = math::Tanh(v(sums + layout.candidate));
    v.Write(i, out.i);
    v.Write(f, out.f);
    v.Write(ci, out.ci);
    v.Write(math::AtLeast(math::AtMost(i * ci + f * before, Splat(clip)), Splat(-clip)), out.cs);
  }
  for (size_t at = 0; at < cells; at += kLanes) {
    const Cells v(at, cells);
    const Floats cs = v(out.cs), sum = v(sums + 3 * cells);
    const Floats o = math::Sigmoid(peeps ? sum + cs * v(layout.peepholes[2]) : sum);
    const Floats co = math::Tanh(cs);
    v.Write(o, out.o);
    v.Write(co, out.co);
    v.Write(o * co, out.h);
  }
}

void LstmUnstep(const LstmLayout& layout, const float* cs_prev, const LstmValues<const float>& y,
                const LstmGradients& d) {
  const size_t cells = layout.cells;
  const bool peeps = layout.peepholes[0] != nullptr;
  for (size_t at = 0; at < cells; at += kLanes) {
    const Cells v(at, cells);
    const Floats i = v(y.i), f = v(y.f), o = v(y.o), ci = v(y.ci), co = v(y.co);
    const Floats before = v(cs_prev), d_h = v(d.later_h) + v(d.h);
    const Floats d_o = SigmoidSlope(o) * d_h * co;
    Floats d_cs = TanhSlope(co) * d_h * o + (v(d.carried_cs) + v(d.cs));
    if (peeps) d_cs = d_cs + d_o * v(layout.peepholes[2]);
    const Floats d_i = SigmoidSlope(i) * d_cs * ci, d_f = SigmoidSlope(f) * d_cs * before;
    v.Write(d_i, d.sums);
    v.Write(TanhSlope(ci) * d_cs * i, d.sums + layout.candidate);
    v.Write(d_f, d.sums + layout.forget);
    v.Write(d_o, d.sums + 3 * cells);
    Floats d_before = d_cs * f;
    if (peeps) {
      d_before = d_before + d_i * v(layout.peepholes[0]) + d_f * v(layout.peepholes[1]);
      v.Write(v(d.peepholes[0]) + d_i * before, d.peepholes[0]);
      v.Write(v(d.peepholes[1]) + d_f * before, d.peepholes[1]);
      v.Write(v(d.peepholes[2]) + d_o * v(y.cs), d.peepholes[2]);
    }
    v.Write(d_before, d.carried_cs);
  }
}

void GruGates(size_t cells, const float* sums, const float* h_prev, float* r, float* u,
              float* reset) {
  for (size_t at = 0; at < cells; at += kLanes) {
    const Cells v(at, cells);
    const Floats gate = math::Sigmoid(v(sums));
    v.Write(math::Sigmoid(v(sums + cells)), u);
    v.Write(gate, r);
    v.Write(v(h_prev) * gate, reset);
  }
}

void GruUpdate(size_t cells, const float* sums, const float* h_prev, const float* u, float* c,
               float* h) {
  for (size_t at = 0; at < cells; at += kLanes) {
    const Cells v(at, cells);
    const Floats candidate = math::Tanh(v(sums));
    v.Write(candidate, c);
    v.Write(v(u) * (v(h_prev) - candidate) + candidate, h);
  }
}

void GruUnupdate(size_t cells, const GruValues& y, float* d_c_sums, float* d_u_sums) {
  for (size_t at = 0; at < cells; at += kLanes) {
    const Cells v(at, cells);
    const Floats d_h = v(y.d_h), u = v(y.u), c = v(y.c);
    v.Write(d_h * (Splat(1) - u) * TanhSlope(c), d_c_sums);
    v.Write(d_h * (v(y.h_prev) - c) * u * (Splat(1) - u), d_u_sums);
  }
}

void GruUnreset(size_t cells, const GruValues& y, float* d_reset, float* d_r_sums) {
  for (size_t at = 0; at < cells; at += kLanes) {
    const Cells v(at, cells);
    const Floats d = v(d_reset), r = v(y.r);
    v.Write(d * v(y.h_prev) * r * (Splat(1) - r), d_r_sums);
    v.Write(d * r + v(y.d_h) * v(y.u), d_reset);
  }
}

}  // namespace
}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(LstmStep);
HWY_EXPORT(LstmUnstep);
HWY_EXPORT(GruGates);
HWY_EXPORT(GruUpdate);
HWY_EXPORT(GruUnupdate);
HWY_EXPORT(GruUnreset);

void StepLstm(const LstmLayout& layout, float forget_bias, float clip, const float* sums,
              const float* cs_prev, const LstmValues<float>& out) {
  HWY_DYNAMIC_DISPATCH(LstmStep)(layout, forget_bias, clip, sums, cs_prev, out);
}

void UnstepLstm(const LstmLayout& layout, const float* cs_prev,
                const LstmValues<const float>& values, const LstmGradients& gradients) {
  HWY_DYNAMIC_DISPATCH(LstmUnstep)(layout, cs_prev, values, gradients);
}

void OpenGruGates(size_t cells, const float* sums, const float* h_prev, float* r, float* u,
                  float* reset) {
  HWY_DYNAMIC_DISPATCH(GruGates)(cells, sums, h_prev, r, u, reset);
}

void UpdateGru(size_t cells, const float* sums, const float* h_prev, const float* u, float* c,
               float* h) {
  HWY_DYNAMIC_DISPATCH(GruUpdate)(cells, sums, h_prev, u, c, h);
}

void UnupdateGru(size_t cells, const GruValues& values, float* d_c_sums, float* d_u_sums) {
  HWY_DYNAMIC_DISPATCH(GruUnupdate)(cells, values, d_c_sums, d_u_sums);
}

void UnresetGru(size_t cells, const GruValues& values, float* d_reset, float* d_r_sums) {
  HWY_DYNAMIC_DISPATCH(GruUnreset)(cells, values, d_reset, d_r_sums);
}

}  // namespace runnel::internal::simd
#endif
