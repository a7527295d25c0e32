"""Graphs of several ops: those that Runnel rewrites, and those whose ops only carry values."""

from functools import partial

import numpy as np
import tensorflow as tf
import tensorflow.compat.v1 as tf1

raw = tf.raw_ops

_WEIGHTS = np.linspace(-1, 1.25, 3 * 19, dtype=np.float32).reshape(3, 19)

ELEMENTWISE = {
    "gelu": tf.nn.gelu,
    "gelu_by_tanh": partial(tf.nn.gelu, approximate=True),
    "swish": lambda x: x * tf.sigmoid(x),
    "hard_swish": lambda x: x * tf.nn.relu6(x + 3) / 6,
    "clip": lambda x: tf.clip_by_value(x, 0, 6),
    "leaky_by_maximum": lambda x: tf.maximum(x, 0.25 * x),
    "masked_root": lambda x: tf.where(x > 0, tf.sqrt(x), 0.0),
    "masked_inverse_root": lambda x: tf.where(x > 0, tf.math.rsqrt(x), 0.0),
    "masked_reciprocal": lambda x: tf.where(x > 0, tf.math.reciprocal(x), 0.0),
    "logistic_loss": lambda x: tf.nn.sigmoid_cross_entropy_with_logits(tf.ones_like(x), x),
}


def _dense(activation, x):
    return activation(tf.nn.bias_add(tf.matmul(x, _WEIGHTS), _WEIGHTS[0]))


def _layer_norm(x):
    mean, variance = tf.nn.moments(x, [-1], keepdims=True)
    return tf.nn.batch_normalization(x, mean, variance, _WEIGHTS[0], _WEIGHTS[1], 1e-3)


def _distances(x):
    squares = tf.reduce_sum(tf.square(x[:, None] - x), -1)
    return tf.where(squares > 0, tf.sqrt(squares), 0.0)


def _dequantize(mode, low, high):
    codes = tf.constant(np.array([0, 1, 128, 255], np.uint8))
    codes = raw.Bitcast(input=codes, type=tf.quint8)
    return raw.Dequantize(input=codes, min_range=low - 1, max_range=high + 1, mode=mode)


def _lists(x):
    shape, types = dict(element_shape=[2]), dict(element_dtype=tf.float32)
    items = raw.TensorListFromTensor(tensor=x, **shape)
    items = raw.TensorListPushBack(input_handle=items, tensor=x[0])
    items = raw.TensorListSetItem(input_handle=items, index=1, item=x[0])
    items = raw.TensorListScatterIntoExistingList(input_handle=items, tensor=x, indices=[2, 0])
    items, last = raw.TensorListPopBack(input_handle=items, **shape, **types)
    items = raw.TensorListResize(input_handle=items, size=3)
    scattered = raw.TensorListScatter(tensor=x, indices=[1, 0], **shape)
    sized = raw.TensorListScatterV2(tensor=x, indices=[1, 0], num_elements=2, **shape)
    split = partial(raw.TensorListSplit, tensor=x, element_shape=[-1, 2], lengths=[1, 1])
    return [
        last,
        raw.TensorListStack(input_handle=items, **shape, **types),
        raw.TensorListGetItem(input_handle=scattered, index=0, **shape, **types),
        raw.TensorListGather(input_handle=sized, indices=[1], **shape, **types),
        raw.TensorListConcat(input_handle=split(), **types)[0],
        raw.TensorListConcatV2(
            input_handle=split(), element_shape=[-1, 2], leading_dims=[], **types
        )[0],
    ]


def _optional(x):
    optional = raw.OptionalFromValue(components=[x])
    return raw.OptionalGetValue(optional=optional, output_types=[x.dtype], output_shapes=[x.shape])


def _version_1(build):
    def wrapped(x):
        tf1.disable_control_flow_v2()
        try:
            return build(x)
        finally:
            tf1.enable_control_flow_v2()

    return wrapped


def _arrays(x):
    rows = tf.TensorArray(x.dtype, 3, clear_after_read=False).scatter([0, 1], x).write(2, x[0])
    parts = tf.TensorArray(x.dtype, 2).split(x, [1, 1])
    return rows.read(2), rows.gather([1, 0]), tf.cast(rows.size(), x.dtype), parts.concat()


def _stack(x):
    stack = raw.StackV2(max_size=1, elem_type=x.dtype)
    with tf.control_dependencies([raw.StackPushV2(handle=stack, elem=x)]):
        return raw.StackPopV2(handle=stack, elem_type=x.dtype)


def _branch(f, x):
    return tf.cond(x[0] > 0, lambda: tf.sqrt(f(x)), lambda: x * x)


def _loop(f, x):
    return tf.while_loop(lambda i, y: i < 2, lambda i, y: (i + 1, f(y) * x), [0, x])[1]


def _case(f, x):
    return tf.switch_case(tf.cast(x[0] > 0, tf.int32), [lambda: -f(x), lambda: x * x])


def _call(f, x):
    return tf.function(lambda y: tf.sqrt(f(y)), autograph=False)(x)


def _with_state(x):
    """Gives `x`. A function that calls this is stateful, and so is the op that runs it."""
    with tf.control_dependencies([raw.Assert(condition=True, data=[x])]):
        return tf.identity(x)


def _truth(x):
    """A float as the condition itself."""
    one, two = (tf.function(partial(tf.constant, k)).get_concrete_function() for k in (1, 2))
    return raw.If(cond=x, input=[], Tout=[tf.int32], then_branch=one, else_branch=two)


def _table(x):
    table = raw.MutableHashTableV2(key_dtype=tf.int64, value_dtype=x.dtype)
    keys = tf.constant([1, 2], tf.int64)
    filled = raw.LookupTableImportV2(table_handle=table, keys=keys, values=x)
    with tf.control_dependencies([filled]):
        insert = raw.LookupTableInsertV2(table_handle=table, keys=keys + 1, values=x)
    with tf.control_dependencies([insert]):
        keys = tf.range(4, dtype=tf.int64)
        return raw.LookupTableFindV2(table_handle=table, keys=keys, default_value=x[0])


def _old_table(x):
    types, keys = dict(key_dtype=tf.string, value_dtype=x.dtype), tf.constant(["a", "b"])
    table = raw.MutableHashTable(**types)
    with tf.control_dependencies([raw.LookupTableImport(table_handle=table, keys=keys, values=x)]):
        insert = raw.LookupTableInsert(table_handle=table, keys=keys + "c", values=x)
    with tf.control_dependencies([insert]):
        return raw.LookupTableFind(table_handle=table, keys=["a", "bc", "d"], default_value=x[0])


def _parsing_defaults(x):
    dense = dict(dense_keys=["a"], dense_defaults=[x], dense_shapes=[[2]], sparse_types=[])
    context = dict(context_dense_defaults=[x], context_dense_shapes=[[2]], context_dense_keys=["a"])
    unused = ["context_sparse_keys", "feature_list_sparse_keys", "feature_list_dense_keys"]
    context.update(dict.fromkeys(unused, []), serialized="", debug_name="")
    none = tf.constant([], tf.string)
    return [
        raw.ParseExample(serialized=[""], names=none, sparse_keys=[], **dense),
        raw.ParseSingleExample(serialized="", num_sparse=0, sparse_keys=[], **dense),
        raw.ParseExampleV2(
            serialized=[""], names=none, sparse_keys=none, ragged_keys=none,
            num_sparse=0, ragged_value_types=[], ragged_split_types=[], **dense,
        ),
        raw.ParseSingleSequenceExample(feature_list_dense_missing_assumed_empty=none, **context),
        raw.ParseSequenceExampleV2(
            **context | dict.fromkeys(unused, none),
            context_ragged_keys=none, feature_list_ragged_keys=none,
            feature_list_dense_missing_assumed_empty=tf.constant([], tf.bool),
        ),
    ]


def _text(x):
    return raw.StringToNumber(string_tensor=tf.as_string(x)), tf.strings.format("{}", x)


def _after_pooling(op, x, gradient):
    """An op that takes a pooling's input and its output."""
    rank = len(x.shape)
    window = dict(ksize=[1, 2] + [1] * (rank - 2), strides=[1] * rank, padding="VALID")
    pooled = tf.stop_gradient((raw.MaxPool3D if rank == 5 else raw.MaxPool)(input=x, **window))
    return getattr(raw, op)(orig_input=x, orig_output=pooled, grad=gradient, **window)


AFTER_POOLING = {
    op: (partial(_after_pooling, op), [1, 3, *rest], [1, 2 + ("GradGrad" in op), *rest])
    for ops, rest in [
        ("MaxPoolGrad MaxPoolGradV2 MaxPoolGradGrad MaxPoolGradGradV2", [1, 2]),
        ("MaxPool3DGrad MaxPool3DGradGrad", [1, 1, 2]),
    ]
    for op in ops.split()
}

OF_TENSORS = {
    **AFTER_POOLING,
    "dense_relu": (partial(_dense, tf.nn.relu), [2, 3]),
    "dense_relu6": (partial(_dense, tf.nn.relu6), [2, 3]),
    "dense_tanh": (partial(_dense, tf.tanh), [2, 3]),
    "layer_norm": (_layer_norm, [2, 19]),
    "l2_normalize": (partial(tf.math.l2_normalize, axis=1), [2, 3]),
    "logsumexp": (partial(tf.reduce_logsumexp, axis=1), [2, 3]),
    "masked_distances": (_distances, [3, 2]),
    **{
        f"dequantize_{mode.lower()}": (partial(_dequantize, mode), [], [])
        for mode in ["MIN_COMBINED", "MIN_FIRST", "SCALED"]
    },
    "lists": (_lists, [2, 2]),
    "optional": (_optional, [2]),
    "arrays": (_version_1(_arrays), [2, 2]),
    "stack": (_stack, [2]),
    **{
        build.__name__[1:] + suffix: (partial(build, f), [2])
        for build in [_branch, _loop, _case, _call]
        for suffix, f in [("", tf.identity), ("_with_state", _with_state)]
    },
    "branch_by_switch": (_version_1(partial(_branch, tf.identity)), [2]),
    "loop_by_switch": (_version_1(partial(_loop, tf.identity)), [2]),
    "truth": (_truth, []),
    "table": (_table, [2]),
    "old_table": (_old_table, [2]),
    "parsing_defaults": (_parsing_defaults, [2]),
    "text": (_text, [2]),
    "csv_default": (lambda x: raw.DecodeCSV(records=[",-inf"], record_defaults=[x, x]), [1]),
}
