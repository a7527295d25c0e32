"""Recurrent cells, and the decoders and the loss of CTC."""

from itertools import product

import numpy as np
import tensorflow as tf

from conformance.dtypes import f16, f32, f64, i32, i64

raw = tf.raw_ops


def record(c):
    _greedy(c)
    _beams(c)
    _loss(c)
    _lstm(c)
    _gru(c)
    _large(c)


def _tied(c, shape, dtype=f32):
    """Logits with few values, so that many beams have equal scores."""
    return c.feed(c.array(shape, i32, 0, 2), dtype)


def _greedy(c):
    for dtype, merge, blank in product([f32, f64], [False, True], [-1, 0, -3]):
        c.op("CTCGreedyDecoder", inputs=_tied(c, [9, 4, 4], dtype), merge_repeated=merge,
             sequence_length=c.feed([9, 0, 4, -1], i32), blank_index=blank)
    for shape in [[3, 2, 40], [2, 1, 1]]:
        c.op("CTCGreedyDecoder", inputs=c.x(shape), sequence_length=c.x(shape[1:2], i32, 1, 2))
    good = dict(inputs=c.x([3, 2, 4]), sequence_length=c.feed([3, 1], i32))
    c.bad("CTCGreedyDecoder", "got 4", **good, blank_index=4)
    c.bad("CTCGreedyDecoder", "[1]", "got 4", **good | dict(sequence_length=c.feed([3, 4], i32)))
    c.bad("CTCGreedyDecoder", "[3,2,4]", "[1]", **good | dict(sequence_length=c.feed([3], i32)))
    c.bad("CTCGreedyDecoder", "[0,2,4]", **good | dict(inputs=c.x([0, 2, 4])))


def _beams(c):
    for width, form in product([1, 2, 3, 7, 20, 100, 500], ["flat", "sharp", "tied", "equal"]):
        dtype, shape = c.pick([f32, f32, f64]), [c.int(8, 14), 2, c.int(3, 7)]
        logits = {"flat": c.x(shape, dtype, -1, 1), "sharp": c.x(shape, dtype, -12, 12),
                  "tied": _tied(c, shape, dtype), "equal": c.feed(np.zeros(shape, dtype))}[form]
        c.op("CTCBeamSearchDecoder", inputs=logits, sequence_length=c.feed([shape[0], 5], i32),
             beam_width=width, top_paths=min(width, 4), merge_repeated=c.pick([False, True]))
    masked = np.where(c.array([9, 3, 6], bool), c.array([9, 3, 6]), [-np.inf] * 5 + [0]).astype(f32)
    for logits in [c.feed(masked), c.x([9, 3, 1])]:
        c.op("CTCBeamSearchDecoder", inputs=logits, sequence_length=c.feed([9, 0, 5], i32),
             beam_width=4, top_paths=1)
    short = dict(inputs=c.x([3, 1, 2]), sequence_length=c.feed([1], i32))
    c.bad("CTCBeamSearchDecoder", "3 and 2", **short, beam_width=2, top_paths=3)
    c.bad("CTCBeamSearchDecoder", "only 2", **short, beam_width=5, top_paths=3)


def _labels(c, *rows):
    places = [[b, i] for b, row in enumerate(rows) for i in range(len(row))]
    return dict(labels_indices=c.feed(places, i64), labels_values=c.feed(sum(rows, []), i32))


def _loss(c):
    # TensorFlow adds probabilities in float, whatever the type, so its error grows with the loss.
    slack = {f32: 1, f64: 1e4}
    for dtype, collapse, merge in product([f32, f64], [False, True], [False, True]):
        c.op("CTCLoss", inputs=c.x([7, 4, 4], dtype), sequence_length=c.feed([7, 3, 5, 1], i32),
             **_labels(c, [0, 1, 1, 2], [2, 2, 2], [1, 0, 3, 5], [1]), _slack=slack[dtype],
             preprocess_collapse_repeated=collapse, ctc_merge_repeated=merge)
    c.op("CTCLoss", inputs=c.x([30, 1, 19]), sequence_length=c.feed([30], i32),
         **_labels(c, c.array([12], i32, 0, 17).tolist()), _slack=10)
    good = dict(inputs=c.x([3, 3, 4]), sequence_length=c.feed([3, 2, 1], i32))
    longer = _labels(c, [0], [1, 2, 1], [2])
    c.op("CTCLoss", **good | dict(sequence_length=c.feed([3, 2, 0], i32)), **longer,
         ignore_longer_outputs_than_inputs=True)
    c.bad("CTCLoss", "3 labels", "2 steps", **good, **longer)
    c.bad("CTCLoss", "sequence 1", **good, **_labels(c, [0], [], [1]))
    c.bad("CTCLoss", "is -1", **good, **_labels(c, [0], [-1], [1]))
    c.bad("CTCLoss", "label 1 of sequence 0", **good, **_labels(c, [3, 0], [1], [1]))
    c.bad("CTCLoss", "[3,0]", **good, **_labels(c, [0], [1], [1], [1]))
    c.bad("CTCLoss", "row 1", **good, labels_indices=c.feed([[1, 0], [0, 0], [2, 0]], i64),
          labels_values=c.feed([0, 0, 0], i32))


def _weights(c, shape, dtype=f32):
    """Constant or fed."""
    return c.pick([c.x, c.array])(shape, dtype, -0.5, 0.5)


def _lstm_inputs(c, time, batch, inputs, cells, dtype=f32):
    return dict(x=c.x([*time, batch, inputs], dtype, -1, 1), cs_prev=c.x([batch, cells], dtype),
                h_prev=c.x([batch, cells], dtype, -1, 1), b=_weights(c, [4 * cells], dtype),
                w=_weights(c, [inputs + cells, 4 * cells], dtype),
                **{name: _weights(c, [cells], dtype) for name in ["wci", "wcf", "wco"]})


def _lstm(c):
    def backward(shape, names):
        return {name: c.x(shape, f32, 0, 1) for name in names.split() + ["cs_grad", "h_grad"]}

    def steps(count):
        return dict(seq_len_max=c.p(count, i64))

    for batch, inputs, cells, peeps in [(2, 3, 5, True), (1, 17, 2, False), (3, 1, 4, False)]:
        cell, block = (_lstm_inputs(c, time, batch, inputs, cells) for time in [[], [3]])
        attrs = dict(use_peephole=peeps, cell_clip=c.pick([-1, 0.7]))
        c.op("LSTMBlockCell", **cell, **attrs, forget_bias=0.5)
        c.op("LSTMBlockCellGrad", **cell, **backward([batch, cells], "i cs f o ci co"),
             use_peephole=peeps)
        for version in ["", "V2"]:
            c.op("BlockLSTM" + version, **steps(3), **block, **attrs)
            c.op("BlockLSTMGrad" + version, **steps(c.int(1, 3)), **block, use_peephole=peeps,
                 **backward([3, batch, cells], "i cs f o ci co h"))
    c.op("BlockLSTM", **steps(2), **_lstm_inputs(c, [2], 1, 1, 17), use_peephole=True)
    c.op("BlockLSTM", **steps(2), **_lstm_inputs(c, [2], 2, 3, 2, f16), _slack=3)
    c.op("BlockLSTMGrad", **steps(0), **_lstm_inputs(c, [2], 1, 2, 2), use_peephole=True,
         **backward([2, 1, 2], "i cs f o ci co h"))
    for count in [0, 2]:
        # TensorFlow writes only these two for the steps that it leaves out.
        block = {name: getattr(x, "value", x) for name, x in _lstm_inputs(c, [4], 2, 3, 2).items()}
        c.graph("BlockLSTM", lambda n: raw.BlockLSTM(seq_len_max=n, **block)[1::5],
                c.feed(count, i64))
    cell = _lstm_inputs(c, [], 2, 3, 5)
    c.bad("LSTMBlockCell", "[8,20]", "[7,20]", **cell | dict(w=c.x([7, 20])))
    c.bad("LSTMBlockCell", "h_prev", "[3,5]", **cell | dict(h_prev=c.x([3, 5])))


def _gru(c):
    for batch, inputs, cells in [(2, 3, 5), (1, 1, 17), (3, 17, 1)]:
        cell = dict(x=c.x([batch, inputs]), h_prev=c.x([batch, cells]),
                    w_ru=_weights(c, [inputs + cells, 2 * cells]), b_ru=_weights(c, [2 * cells]),
                    w_c=_weights(c, [inputs + cells, cells]), b_c=_weights(c, [cells]))
        c.op("GRUBlockCell", **cell)
        c.op("GRUBlockCellGrad", **cell,
             **{name: c.x([batch, cells], f32, 0, 1) for name in ["r", "u", "c", "d_h"]})
    c.bad("GRUBlockCell", "b_ru", "[2]", "[3]", **cell | dict(b_ru=c.x([3])))


def _large(c):
    """Sizes that fill the tiles and the threads."""
    for width, scale in [(100, 2), (500, 8)]:
        c.op("CTCBeamSearchDecoder", inputs=c.x([80, 3, 60], f32, -scale, scale), beam_width=width,
             sequence_length=c.x([3], i32, 60, 80), top_paths=20)
    c.op("CTCBeamSearchDecoder", inputs=c.feed(c.array([200, 20, 25], i32, 0, 5), f32),
         sequence_length=c.x([20], i32, 3, 30), beam_width=50, top_paths=50)
    c.op("CTCGreedyDecoder", inputs=c.x([60, 20, 300]), sequence_length=c.x([20], i32, 0, 60))
    rows = [c.array([c.int(1, 9)], i32, 0, 98).tolist() for _ in range(16)]
    c.op("CTCLoss", inputs=c.x([20, 16, 100]), sequence_length=c.x([16], i32, 12, 20),
         **_labels(c, *rows), _slack=10)
    for batch in [1, 37]:
        block = _lstm_inputs(c, [6], batch, 70, 90)
        values = {name: c.x([6, batch, 90], f32, 0, 1)
                  for name in "i cs f o ci co h cs_grad h_grad".split()}
        c.op("BlockLSTM", seq_len_max=np.array(6, i64), **block, use_peephole=True, _slack=10)
        c.op("BlockLSTMGradV2", seq_len_max=np.array(5, i64), **block, **values, use_peephole=True,
             _slack=10)
