"""Recurrent cells, and the decoders and the loss of CTC."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from sweep.recipe import Family

if TYPE_CHECKING:
    from sweep.maker import Maker

SEQUENCES = Family("sequences")
_add = SEQUENCES.add
_CLASSES = 40
_STEPS = 8


def _logits(m: Maker, elements_each: int = 20_000) -> tuple[Any, Any]:
    """Logits, and the lengths of their sequences."""
    batch = 1 + m.n // elements_each
    steps = m.n // (batch * _CLASSES)
    return m.x([steps, batch, _CLASSES], -6, 6), m.feed([steps] * batch, "int32")


def _loss(m: Maker) -> Any:
    # Over longer sequences, TensorFlow's own sums lose too many digits to judge by.
    logits, lengths = _logits(m, 2_000)
    steps, batch = logits.shape[:2]
    places = [[b, i] for b in range(batch) for i in range(min(steps // 3, 30))]
    labels = m.indices([len(places)], _CLASSES - 1)
    return m.op(logits, m.feed(places, "int64"), labels, lengths)


_add("CTCGreedyDecoder", lambda m: m.op(*_logits(m)))
_add("CTCBeamSearchDecoder", lambda m: m.op(*_logits(m), 20, 1))
# TensorFlow adds its probabilities in float32, whatever the type.
_add("CTCLoss", _loss, types=["float32"], slack=100)


def _sizes(m: Maker) -> tuple[int, int]:
    """The batch, and the number of cells and of inputs."""
    return 1 + m.n // 8000, int((m.n / 8) ** 0.5)


def _lstm(m: Maker, time: list[int], more: int = 0, **attrs: Any) -> Any:
    batch, cells = _sizes(m)
    weights = [m.array(shape, -0.2, 0.2) for shape in
               [[2 * cells, 4 * cells], [cells], [cells], [cells], [4 * cells]]]
    x, *values = [m.x([*time, batch, cells], 0, 1) for _ in range(1 + more)]
    states = [m.x([batch, cells], -1, 1) for _ in range(2)]
    return m.op(*time, x, *states, *weights, *values, **attrs)


def _gru(m: Maker, more: int = 0) -> Any:
    batch, cells = _sizes(m)
    weights = [m.array(shape, -0.2, 0.2) for shape in
               [[2 * cells, 2 * cells], [2 * cells, cells], [2 * cells], [cells]]]
    x, state, *values = [m.x([batch, cells], 0, 1) for _ in range(2 + more)]
    return m.op(x, state, *weights, *values)


_add("LSTMBlockCell", lambda m: _lstm(m, []))
_add("BlockLSTM BlockLSTMV2", lambda m: _lstm(m, [_STEPS]))
_add("LSTMBlockCellGrad", lambda m: _lstm(m, [], 8, use_peephole=True))
_add("BlockLSTMGrad BlockLSTMGradV2", lambda m: _lstm(m, [_STEPS], 9, use_peephole=True))
_add("GRUBlockCell", _gru)
_add("GRUBlockCellGrad", lambda m: _gru(m, 4))
