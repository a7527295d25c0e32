"""Recurrent cells, and the decoders and the loss of CTC."""

from functools import partial

from conformance.dtypes import f32
from conformance.special_values import notation, sweep

ELEMENTWISE = {}

_STATE = "x1,2 x1,2 x3,8 x2 x2 x2 x8"
_LABELS = "l3,2:0,0,0,1,1,0 i:1,1,0 i:4,2"

LINES = [
    ("CTCGreedyDecoder", "x3,2,3 i:3,2"),
    ("CTCBeamSearchDecoder", "x3,2,3 i:3,2 beam_width=3 top_paths=1"),
]

# Only some of the outputs of these ops have gradients.
NOT_SHARED = {"CTCLoss"}

# The op, its arguments, and the outputs whose gradients TensorFlow takes.
_IN_FLOAT = [
    ("CTCLoss", f"x4,2,3 {_LABELS}", slice(1)),
    ("LSTMBlockCell", f"x1,1 {_STATE} use_peephole=true", None),
    ("BlockLSTM", f"l:2 x2,1,1 {_STATE} use_peephole=true", slice(1, None, 5)),
    ("BlockLSTMV2", f"l:2 x2,1,1 {_STATE}", None),
    ("LSTMBlockCellGrad", f"x1,1 {_STATE}{' x1,2' * 8} use_peephole=true", None),
    ("BlockLSTMGrad", f"l:2 x2,1,1 {_STATE}{' x2,1,2' * 9} use_peephole=true", None),
    ("BlockLSTMGradV2", f"l:1 x1,1,1 {_STATE}{' x1,1,2' * 9} use_peephole=false", None),
    ("GRUBlockCell", "x1,1 x1,2 x3,4 x3,2 x4 x2", None),
    ("GRUBlockCellGrad", f"x1,1 x1,2 x3,4 x3,2 x4 x2{' x1,2' * 4}", None),
]


def _sweep(op, arguments, outputs, gradient):
    whole, values = notation.parse(op, arguments, f32, sweep.generator(op, arguments))
    return sweep.of_tensors(op, arguments, lambda *xs: whole(*xs)[outputs], values, gradient)


def calls():
    for op, arguments, differentiated in _IN_FLOAT:
        yield partial(_sweep, op, arguments, slice(None), False)
        if differentiated:
            yield partial(_sweep, op, arguments, differentiated, True)
