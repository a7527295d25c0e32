"""Cases of the recurrent operators. Each is run twice, so its state is tested too."""

from typing import Any

import numpy as np
from numpy import float32 as f32, int8 as i8, int16 as i16, int32 as i32

from conformance.tflite.files import Tensor, options
from conformance.tflite.recorder import Recorder, const, like

_BATCH, _STEPS, _INPUTS, _CELLS = 2, 3, 5, 4
_TANH = 4
Inputs = list[Tensor | None]


def _weights(c: Recorder, form: str, *shape: int) -> Tensor:
    return const(c.x(*shape, low=-1, high=1) if form == "float" else
                 c.q(*shape, scale=c.random.uniform(0.004, 0.008), zero=0))


def _state(width: int, dtype: Any = f32, **more: Any) -> Tensor:
    return Tensor(dtype, [_BATCH, width], is_state=True, **more)


def _sequence(time_major: bool) -> list[int]:
    return [_STEPS, _BATCH, _INPUTS] if time_major else [_BATCH, _STEPS, _INPUTS]


def _of_any_length(x: Tensor) -> Tensor:
    """Such a sequence becomes a loop. A short one of fixed length does not."""
    x.fields = dict(shapeSignature=[-1 if size == _STEPS else size for size in x.shape])
    return x


def _lstm(c: Recorder, form: str, x: Tensor, traits: str) -> tuple[Inputs, Inputs, Inputs]:
    """Gives the weights and biases, the states, and the weights of the normalisations."""
    is_integer = form == "integer"
    width = 3 if "projection" in traits else _CELLS
    gates = ["coupled" not in traits, True, True, True]

    def vector(scale: float) -> Tensor:
        return const(c.q(_CELLS, dtype=i16, scale=scale)) if is_integer else const(c.x(_CELLS))

    def bias(size: int, scale: float) -> Tensor:
        values = c.x(size, low=-1, high=1)
        return const(values.value / scale, i32, scale=scale) if is_integer else const(values)

    weights = [_weights(c, form, _CELLS, _INPUTS) if has else None for has in gates]
    shape = [_CELLS] if "diagonal" in traits else [_CELLS, width]
    recurrent = [_weights(c, form, *shape) if has else None for has in gates]
    peepholes = [None if "peephole" not in traits or not has else
                 _weights(c, form, _CELLS) if form == "hybrid" else vector(2**-15)
                 for has in gates[:3]]
    norms = [vector(2**-15) if has and "norm" in traits else None for has in gates]
    biases = [w and bias(_CELLS, 2**-25 if "norm" in traits else is_integer and x.scale * w.scale)
              for w in weights]
    projection: Inputs = [None, None]
    if "projection" in traits:
        matrix = _weights(c, form, width, _CELLS)
        projection = [matrix, bias(width, is_integer and matrix.scale / 128)]
    states: Inputs = [_state(width), _state(_CELLS)]
    if is_integer:
        scale = 1 / 64 if "projection" in traits else 1 / 128
        states = [_state(width, i8, scale=scale, zero=3), _state(_CELLS, i16, scale=2**-11)]
    return [*weights, *recurrent, *peepholes, *biases, *projection], states, norms


def _lstms(c: Recorder) -> None:
    for form in ["float", "hybrid", "integer"]:
        make: Any = c.q if form == "integer" else c.x
        for i, traits in enumerate(["", "coupled peephole", "projection peephole norm", "norm"]):
            settings = dict(fusedActivationFunction=_TANH, cellClip=0.75 * (i % 2),
                            projClip=0.9 * (i == 2))
            for name, shape, chosen in [
                    ("LSTM", [_BATCH, _INPUTS], options("LSTM", **settings)),
                    ("UNIDIRECTIONAL_SEQUENCE_LSTM", _sequence(i < 2),
                     options("UnidirectionalSequenceLSTM", timeMajor=i < 2, **settings))]:
                x = _of_any_length(make(*shape)) if i in [1, 2] else make(*shape)
                weights, states, norms = _lstm(c, form, x, traits)
                scales = [Tensor(i16, [0], scale=2**-12) for _ in range(4)]
                scales.append(Tensor(i8, [0], scale=1 / 128, zero=3))
                assert states[0]
                c.op(name, [x, *weights, *states, *norms], like(states[0]), chosen,
                     scales if form == "integer" else [], within=0.06 * (form == "hybrid"),
                     steps=4 if "norm" in traits else 2)  # It normalises to 10 bits.
    x = c.x(*_sequence(False))
    weights, states, _ = _lstm(c, "float", x, "diagonal")
    c.op("UNIDIRECTIONAL_SEQUENCE_LSTM", [x, *weights, *states], f32, options(
        "UnidirectionalSequenceLSTM", fusedActivationFunction=1, diagonalRecurrentTensors=True))
    for i, second in enumerate(["none", "weighted", "backward"]):
        x = c.x(*_sequence(i != 1))
        x = _of_any_length(x) if i else x
        (forward, first, _), (backward, last, _) = (_lstm(c, "float", x, "peephole") for _ in "fb")
        more = [_weights(c, "float", _CELLS, _INPUTS) if second == "weighted" else None
                for _ in range(8)]
        c.op("BIDIRECTIONAL_SEQUENCE_LSTM",
             [x, *forward, *backward, *first, *last, c.x(*x.shape) if i else None, *more],
             [f32] * (2 if i else 1),
             options("BidirectionalSequenceLSTM", fusedActivationFunction=_TANH, timeMajor=i != 1,
                     mergeOutputs=not i))
    basic = options("LSTM", fusedActivationFunction=_TANH, kernelType=1)
    gates = [4 * _CELLS, _INPUTS + _CELLS]
    c.op("LSTM", [c.x(_BATCH, _INPUTS), _state(_CELLS), _weights(c, "float", *gates),
                  const(c.x(4 * _CELLS)), _state(_CELLS)], [f32] * 4, basic)
    x = c.q(_BATCH, _INPUTS, dtype=np.uint8, scale=1 / 128, zero=128)
    cell = _state(_CELLS, i16, scale=2**-11)
    c.op("LSTM", [x, _state(_CELLS, x.dtype, scale=x.scale, zero=x.zero),
                  const(c.q(*gates, dtype=x.dtype, scale=1 / 128)),
                  const(c.x(4 * _CELLS, dtype=i32, low=-999, high=999), scale=2**-14), cell],
         [like(x), like(cell), like(x), Tensor(i16, scale=2**-12)], basic, steps=8)


def _rnns(c: Recorder) -> None:
    def layer(form: str) -> Inputs:
        return [_weights(c, form, _CELLS, _INPUTS), _weights(c, form, _CELLS, _CELLS),
                const(c.x(_CELLS)), _state(_CELLS)]

    for i, form in enumerate(["float", "hybrid"]):
        within = 0.06 * i
        fused = dict(fusedActivationFunction=_TANH if i else 1)
        c.op("RNN", [c.x(_BATCH, _INPUTS), *layer(form)], f32, options("RNN", **fused),
             within=within)
        c.op("UNIDIRECTIONAL_SEQUENCE_RNN",
             [_of_any_length(c.x(*_sequence(bool(i)))), *layer(form)], f32,
             options("SequenceRNN", timeMajor=bool(i), **fused), within=within)
        c.op("SVDF", [c.x(_BATCH, _INPUTS), _weights(c, form, 6, _INPUTS), _weights(c, form, 6, 4),
                      const(c.x(3)), _state(24)], f32, options("SVDF", rank=2, **fused),
             within=within)
    for i, second in enumerate(["none", "weighted", "backward"]):
        shape = _sequence(i != 1)
        more = [_weights(c, "float", _CELLS, _INPUTS) if second == "weighted" else None
                for _ in range(2)]
        c.op("BIDIRECTIONAL_SEQUENCE_RNN",
             [c.x(*shape), *layer("float"), *layer("float"), c.x(*shape) if i else None, *more],
             [f32] * (2 if i else 1),
             options("BidirectionalSequenceRNN", fusedActivationFunction=_TANH, timeMajor=i != 1,
                     mergeOutputs=not i))
    c.op("SVDF", [c.q(_BATCH, _INPUTS), _weights(c, "integer", 6, _INPUTS),
                  const(c.q(6, 4, dtype=i16, scale=2**-15)),
                  const(c.x(3, dtype=i32, low=-2**24, high=2**24), scale=2**-25),
                  _state(24, i16, scale=2**-10)],
         Tensor(i8, scale=0.04, zero=2), options("SVDF", rank=2, fusedActivationFunction=1))


FAMILIES = [_lstms, _rnns]
