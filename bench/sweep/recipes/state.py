"""Ops on variables, and on lists of tensors."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Callable

from sweep.recipe import Build, Family
from sweep.recipes.movement import ROW, rows, scattered_rows

if TYPE_CHECKING:
    from sweep.maker import Maker

VARIABLES, LISTS = Family("variable"), Family("list")
_SHAPE = [-1, ROW]


def _is_resource(m: Maker) -> bool:
    return m.op_name.startswith("Resource") or m.op_name.endswith("VariableOp")


def add_variable(m: Maker, low: float = 1, high: float = 3) -> Any:
    value = m.x(_SHAPE, low, high)
    name = f"variable{len(m.feeds)}"
    if _is_resource(m):
        handle = m.raw.VarHandleOp(dtype=m.dtype, shape=value.shape, shared_name=name)
        m.first(m.raw.AssignVariableOp(resource=handle, value=value))
    else:
        handle = m.raw.VariableV2(dtype=m.dtype, shape=value.shape)
        m.first(m.raw.Assign(ref=handle, value=value))
    return handle


def add_update(operands: Callable[[Maker], Any]) -> Build:
    """The op's first input is a variable, and `operands` makes the others."""
    def build(m: Maker) -> Any:
        variable = add_variable(m)
        return m.effect(m.op(variable, *operands(m)), lambda: (
            m.raw.ReadVariableOp(resource=variable, dtype=m.dtype) if _is_resource(m)
            else m.tf.identity(variable)))
    return build


def _optimizer(ops: str, slots: int, *rates: float, after: tuple[float, ...] = ()) -> None:
    """The gradient comes between `rates` and `after`."""
    # Each slot starts above the one before, since the centred form subtracts a square from it.
    build = add_update(lambda m: [
        *(add_variable(m, 3 * i + 0.5, 3 * i + 1) for i in range(slots)),
        *map(m.typed, rates), m.x(_SHAPE, 0.5, 1), *map(m.typed, after)])
    VARIABLES.add(ops, build)


_add = VARIABLES.add
_add("Assign AssignAdd AssignSub AssignVariableOp AssignAddVariableOp AssignSubVariableOp",
     add_update(lambda m: [m.x(_SHAPE)]))
for _kind in ["Update", "Add", "Sub", "Mul", "Div", "Max", "Min", "NdUpdate", "NdAdd", "NdSub"]:
    _add(f"Scatter{_kind} ResourceScatter{_kind}", add_update(scattered_rows))
_add("ResourceGather", lambda m: m.op(add_variable(m), m.indices([rows(m)], rows(m)), m.dtype))
_add("ResourceGatherNd", lambda m: m.op(add_variable(m), m.indices([rows(m), 1], rows(m)), m.dtype))
_optimizer("ApplyGradientDescent ResourceApplyGradientDescent", 0, 0.25)
_optimizer("ApplyMomentum ResourceApplyMomentum ResourceApplyKerasMomentum", 1, 0.25, after=(0.5,))
_optimizer("ApplyAdagrad ResourceApplyAdagrad", 1, 0.25)
_optimizer("ApplyAdagradV2 ResourceApplyAdagradV2", 1, 0.25, 0.125)
_optimizer("ApplyAdam ResourceApplyAdam", 2, 0.5, 0.75, 0.25, 0.5, 0.75, 0.125)
_optimizer("ApplyRMSProp ResourceApplyRMSProp", 2, 0.25, 0.75, 0.5, 0.125)
_optimizer("ApplyCenteredRMSProp ResourceApplyCenteredRMSProp", 3, 0.25, 0.75, 0.5, 0.125)

# A list can be neither fed nor fetched, so each graph makes one and reads it. Lists hold elements
# of any type in the same way, so one type of each size stands for the others.
_TYPES = ["uint8", "float16", "float32", "float64", "string"]
_ITEM = 250


def _items(m: Maker) -> int:
    return m.shape(-1, _ITEM)[0]


def _order(m: Maker) -> Any:
    return m.distinct_indices(_items(m), _items(m))


def _lengths(m: Maker) -> Any:
    return m.feed([_ITEM] * _items(m), "int64")


def _list(m: Maker) -> Any:
    return m.other_op("TensorListFromTensor", m.x([-1, _ITEM]), [_ITEM])


def _stacked(m: Maker, handle: Any) -> Any:
    return m.other_op("TensorListStack", handle, [_ITEM], m.dtype)


def _each_item(m: Maker, step: Callable[..., Any], *state: Any) -> Any:
    return m.loop(_items(m), step, *state)[-1]


def _set_items(m: Maker) -> Any:
    item, empty = m.x([_ITEM]), m.other_op("TensorListReserve", [_ITEM], _items(m), m.dtype)
    return _stacked(m, _each_item(m, lambda i, items: [m.op(items, i, item)], empty))


def _push_items(m: Maker) -> Any:
    item, empty = m.x([_ITEM]), m.other_op("EmptyTensorList", [_ITEM], -1, m.dtype)
    return _stacked(m, _each_item(m, lambda _, items: [m.op(items, item)], empty))


def _get_items(m: Maker) -> Any:
    items = _list(m)
    return _each_item(m, lambda i, _: [m.op(items, i, [_ITEM], m.dtype)], m.x([_ITEM]))


def _through_array(write: str, read: str) -> Build:
    """Fills a TensorArray with one op, and reads it with another."""
    def build(m: Maker) -> Any:
        handle, flow = m.other_op("TensorArrayV3", _items(m), m.dtype, element_shape=[_ITEM])
        if write == "Write":
            item = m.x([_ITEM])
            flow = _each_item(m, lambda i, flow: [m.op(handle, i, item, flow)], flow)
        else:
            operands = ([m.x([_items(m) * _ITEM]), _lengths(m)] if write == "Split"
                        else [_order(m), m.x([-1, _ITEM])])
            flow = m.other_op(f"TensorArray{write}V3", handle, *operands, flow)
        if read == "Read":
            return _each_item(
                m, lambda i, _: [m.tf.ensure_shape(m.op(handle, i, flow, m.dtype), [_ITEM])],
                m.x([_ITEM]))
        indices = [_order(m)] * (read == "Gather")
        return m.other_op(f"TensorArray{read}V3", handle, *indices, flow, m.dtype)
    return build


for _ops, _build in {
    "TensorListFromTensor TensorListStack": lambda m: _stacked(m, _list(m)),
    "TensorListGather": lambda m: m.op(_list(m), _order(m), [_ITEM], m.dtype),
    "TensorListConcat": lambda m: m.op(_list(m), m.dtype, element_shape=[_ITEM]),
    "TensorListConcatV2": lambda m: m.op(_list(m), [_ITEM], m.typed([], "int64"), m.dtype),
    "TensorListScatter": lambda m: _stacked(m, m.op(m.x([-1, _ITEM]), _order(m), [_ITEM])),
    "TensorListScatterV2": lambda m: _stacked(m, m.op(m.x([-1, _ITEM]), _order(m), [_ITEM], -1)),
    "TensorListScatterIntoExistingList":
        lambda m: _stacked(m, m.op(_list(m), m.x([-1, _ITEM]), _order(m))),
    "TensorListSplit": lambda m: _stacked(m, m.op(m.x([_items(m) * _ITEM]), [-1], _lengths(m))),
    "TensorListSetItem": _set_items,
    "TensorListPushBack": _push_items,
    "TensorListGetItem": _get_items,
    "TensorListPopBack": lambda m: _each_item(
        m, lambda _, items, item: m.op(items, [_ITEM], m.dtype), _list(m), m.x([_ITEM])),
    "TensorArrayScatterV3 TensorArrayGatherV3": _through_array("Scatter", "Gather"),
    "TensorArraySplitV3 TensorArrayConcatV3": _through_array("Split", "Concat"),
    "TensorArrayWriteV3": _through_array("Write", "Gather"),
    "TensorArrayReadV3": _through_array("Scatter", "Read"),
}.items():
    LISTS.add(_ops, _build, types=_TYPES)
