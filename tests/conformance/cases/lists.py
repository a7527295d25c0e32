"""Tensor lists, tensor arrays, stacks and optionals."""

import numpy as np
import tensorflow as tf

from conformance.dtypes import c64, f16, f32, f64, i32, i64, string

raw = tf.raw_ops


def record(c):
    for dtype in [f32, i64, bool, string]:
        for build in [_push_and_pop, _set_and_get, _scatter, _split_and_concat, _resize, _array]:
            c.graph(build.__name__[1:], build, c.x([4, 2], dtype))
    for dtype in [f32, f64, f16, i32, c64]:
        c.graph("list_arithmetic", _arithmetic, c.x([4, 2], dtype))
    for build in [_long_list, _list_of_lists, _unset_lengths, _array_gradient, _stack, _optional]:
        c.graph(build.__name__[1:], build, c.x([4, 2]))
    c.graph("empty_rows", lambda x: _stacked(_set(_rows(x), 1, x[0]), x.dtype), c.x([3, 0]))
    c.graph("FakeParam", lambda: tf.shape(raw.FakeParam(dtype=f32, shape=[2, 3])))
    _mistakes(c)


def _rows(x):
    return raw.TensorListFromTensor(tensor=x, element_shape=-1)


def _empty(dtype, shape=-1, limit=-1):
    return raw.EmptyTensorList(element_shape=shape, max_num_elements=limit, element_dtype=dtype)


def _reserve(dtype, length, shape=-1):
    return raw.TensorListReserve(element_shape=shape, num_elements=length, element_dtype=dtype)


def _push(items, item):
    return raw.TensorListPushBack(input_handle=items, tensor=item)


def _pop(items, dtype):
    return raw.TensorListPopBack(input_handle=items, element_shape=-1, element_dtype=dtype)


def _set(items, index, item, **attrs):
    return raw.TensorListSetItem(input_handle=items, index=index, item=item, **attrs)


def _get(items, index, dtype):
    return raw.TensorListGetItem(
        input_handle=items, index=index, element_shape=-1, element_dtype=dtype)


def _stacked(items, dtype, shape=-1, **attrs):
    return raw.TensorListStack(
        input_handle=items, element_shape=shape, element_dtype=dtype, **attrs)


def _push_and_pop(x):
    items = _push(_push(_empty(x.dtype, [-1]), x[0]), x[1])
    shorter, last = _pop(items, x.dtype)
    return [last, _stacked(_push(shorter, x[3]), x.dtype), _stacked(items, x.dtype),
            raw.TensorListLength(input_handle=shorter),
            raw.TensorListElementShape(input_handle=items, shape_type=i64),
            raw.TensorListElementShape(input_handle=_empty(x.dtype), shape_type=i32)]


def _set_and_get(x):
    items = _set(_reserve(x.dtype, 3), 1, x)
    grown = _set(items, 5, x, resize_if_index_out_of_bounds=True)
    return [_get(items, 1, x.dtype), _get(items, 2, x.dtype), _stacked(grown, x.dtype),
            _stacked(_set(_rows(x), 2, x[0]), x.dtype, num_elements=4)]


def _scatter(x):
    indices = [5, 0, 2, 0]
    lists = [
        raw.TensorListScatter(tensor=x, indices=indices, element_shape=[2]),
        raw.TensorListScatterV2(tensor=x, indices=indices, element_shape=-1, num_elements=8),
        raw.TensorListScatterIntoExistingList(
            input_handle=_rows(x), tensor=x, indices=[4, 0] * 2),
    ]
    picked = raw.TensorListGather(
        input_handle=lists[0], indices=[2, 1, 2], element_shape=-1, element_dtype=x.dtype)
    return [picked] + [_stacked(items, x.dtype) for items in lists]


def _split_and_concat(x):
    pieces = raw.TensorListSplit(tensor=x, element_shape=[-1, 2], lengths=[1, 0, 3])
    swapped = _set(pieces, 0, _get(pieces, 2, x.dtype))
    return raw.TensorListConcat(input_handle=swapped, element_dtype=x.dtype)


def _unset_lengths(x):
    items = _set(_reserve(x.dtype, 3), 1, x)
    return [raw.TensorListConcatV2(input_handle=items, element_shape=-1, element_dtype=x.dtype,
                                   leading_dims=np.array(lengths, i64)) for lengths in [[], [1, 4]]]


def _resize(x):
    cut = raw.TensorListResize(input_handle=_set(_rows(x), 3, x[0]), size=2)
    return _stacked(raw.TensorListResize(input_handle=cut, size=5), x.dtype)


def _arithmetic(x):
    sparse = _set(_reserve(x.dtype, 4), 2, x[0])
    zeros = raw.ZerosLike(x=sparse)
    sums = [[_rows(x), _rows(x + x)], [sparse, _rows(x), zeros], [sparse, sparse], [zeros]]
    return [_stacked(raw.AddN(inputs=terms), x.dtype) for terms in sums]


def _long_list(x):
    items = tf.while_loop(lambda i, a: i < 600, lambda i, a: (i + 1.0, _push(a, x[0, 0] + i)),
                          (0.0, _empty(x.dtype)))[1]
    return _stacked(raw.TensorListResize(input_handle=items, size=513), x.dtype)


def _list_of_lists(x):
    outer = _push(_push(_empty(tf.variant), _rows(x)), _rows(-x[:2]))
    doubled = raw.AddN(inputs=[outer, raw.ZerosLike(x=outer), outer])
    return [_stacked(_get(doubled, i, tf.variant), x.dtype) for i in range(2)]


def _new_array(dtype, size, **attrs):
    return raw.TensorArrayV3(size=size, dtype=dtype, **attrs)


def _write(array, index, value):
    handle, flow = array
    return handle, raw.TensorArrayWriteV3(handle=handle, index=index, value=value, flow_in=flow)


def _read(array, index, dtype=f32):
    return raw.TensorArrayReadV3(handle=array[0], index=index, flow_in=array[1], dtype=dtype)


def _array(x):
    handle, flow = _new_array(x.dtype, 0, dynamic_size=True, clear_after_read=False)
    flow = raw.TensorArrayScatterV3(handle=handle, indices=[1, 0, 3, 2], value=x, flow_in=flow)
    results = [
        _read(_write((handle, flow), 4, x), 4, x.dtype),
        raw.TensorArrayGatherV3(handle=handle, indices=[3, 0, 3], flow_in=flow, dtype=x.dtype),
    ]
    handle, flow = _new_array(x.dtype, 2)
    flow = raw.TensorArraySplitV3(handle=handle, value=x, lengths=[1, 3], flow_in=flow)
    results += raw.TensorArrayConcatV3(handle=handle, flow_in=flow, dtype=x.dtype)
    results.append(raw.TensorArraySizeV3(handle=handle, flow_in=flow))
    with tf.control_dependencies(results):
        closed = raw.TensorArrayCloseV3(handle=handle)
    with tf.control_dependencies([closed]):
        return results + [tf.identity(x)]


def _array_gradient(x):
    handle, flow = _write(_write(_new_array(f32, 2), 0, x[0]), 1, x[1:])
    gradient = _write(raw.TensorArrayGradV3(handle=handle, flow_in=flow, source="a"), 0, x[2])
    same = _write(raw.TensorArrayGradV3(handle=handle, flow_in=gradient[1], source="a"), 0, x[3])
    wider = raw.TensorArrayGradWithShape(
        handle=handle, flow_in=flow, shape_to_prepend=[5], source="b")
    return [_read(same, 0), _read(same, 1), _read(wider, 1)]


def _stack(x):
    handle, last, popped = raw.StackV2(max_size=-1, elem_type=f32), x, []
    for _ in range(2):
        last = raw.StackPushV2(handle=handle, elem=last[1:])
    for _ in range(2):
        with tf.control_dependencies([last]):
            popped.append(last := raw.StackPopV2(handle=handle, elem_type=f32))
    with tf.control_dependencies([last]):
        closed = raw.StackCloseV2(handle=handle)
    with tf.control_dependencies([closed]):
        return popped + [tf.identity(x)]


def _optional(x):
    some = raw.OptionalFromValue(components=[x, tf.size(x)])
    twice = raw.AddN(inputs=[some, some, raw.ZerosLike(x=some)])
    parts = raw.OptionalGetValue(optional=twice, output_types=[f32, i32], output_shapes=[None, []])
    return parts + [raw.OptionalHasValue(optional=o) for o in [some, raw.OptionalNone()]]


def _mistakes(c):
    def length(items):
        return raw.TensorListLength(input_handle=items)

    def read_twice(x):
        array = _write(_new_array(f32, 1), 0, x)
        with tf.control_dependencies([_read(array, 0)]):
            return _read(array, 0)

    for mention, build in [
        ("index 4 is not in [0, 4)", lambda x: _get(_rows(x), 4, f32)),
        ("index 7 is not in [0, 4)", lambda x: _stacked(_set(_rows(x), 7, x[0]), f32)),
        ("the list is empty", lambda x: _pop(_pop(_rows(x[:1]), f32)[0], f32)[1]),
        ("full", lambda x: _stacked(_push(_push(_empty(f32, limit=1), x), x), f32)),
        ("[3], not [4,2]", lambda x: _stacked(_push(_empty(f32, [3]), x), f32)),
        ("one shape", lambda x: _stacked(_push(_rows(x), x), f32)),
        ("num_elements is 3", lambda x: _stacked(_rows(x), f32, num_elements=3)),
        ("only known as [?]", lambda x: _stacked(_reserve(f32, tf.size(x), [-1]), f32)),
        ("got -8", lambda x: length(_reserve(f32, -tf.size(x)))),
        ("4 and 2", lambda x: _stacked(raw.AddN(inputs=[_rows(x), _rows(x[:2])]), f32)),
        ("4 rows", lambda x: _get(
            raw.TensorListSplit(tensor=x, element_shape=-1, lengths=[1, 2]), 0, f32)),
        ("already been written", lambda x: _write(_write(_new_array(f32, 1), 0, x), 0, x)[1]),
        ("clear_after_read", read_twice),
        ("never written", lambda x: _read(_write(_new_array(f32, 2), 0, x), 1)),
        ("the stack is empty", lambda x: raw.StackPopV2(
            handle=raw.StackV2(max_size=tf.size(x), elem_type=f32), elem_type=f32)),
        ("no value", lambda x: x + raw.OptionalGetValue(
            optional=raw.OptionalNone(), output_types=[f32], output_shapes=[[]])[0]),
    ]:
        c.graph("mistake", build, c.x([4, 2]), refused=True, mentions=[mention])
