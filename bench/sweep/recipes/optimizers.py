"""The rarer optimisers, steps on rows, and writes to parts of variables."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from sweep.recipe import Family
from sweep.recipes.movement import ROW, rows, scattered_rows
from sweep.recipes.state import add_update, add_variable

if TYPE_CHECKING:
    from sweep.maker import Maker

OPTIMIZERS = Family("optimizer")
UNTIMED = {"They only make or read a variable.": "TemporaryVariable DestroyTemporaryVariable"}


def _rule(name: str, kinds: str, slots: int, before: list[float], after: list[float]) -> None:
    """The gradient comes between the scalars `before` and `after`. An integer is an int64."""
    def scalars(m: Maker, values: list[float]) -> list[Any]:
        return [m.typed(value, "int64" if isinstance(value, int) else "") for value in values]

    def operands(m: Maker) -> list[Any]:
        indices = [m.distinct_indices(rows(m), rows(m))] if "Sparse" in m.op_name else []
        return [*(add_variable(m, 3 * i + 0.5, 3 * i + 1) for i in range(slots)),
                *scalars(m, before),
                m.x([-1, ROW], 0.5, 1), *indices, *scalars(m, after)]

    OPTIMIZERS.add(" ".join(f"{kind}{name}" for kind in kinds.split()), add_update(operands))


_DENSE, _SPARSE = "Apply ResourceApply", "SparseApply ResourceSparseApply"
_BOTH = f"{_DENSE} {_SPARSE}"
_rule("Adadelta", _BOTH, 2, [0.25, 0.75, 0.125], [])
_rule("AdagradDA", _BOTH, 2, [], [0.25, 0.125, 0.5, 2])
_rule("Ftrl", _BOTH, 2, [], [0.25, 0.125, 0.5, -0.5])
_rule("FtrlV2", _BOTH, 2, [], [0.25, 0.125, 0.5, 0.25, -0.5])
_rule("ProximalAdagrad", _BOTH, 1, [0.25, 0.125, 0.5], [])
_rule("ProximalGradientDescent", _BOTH, 0, [0.25, 0.125, 0.5], [])
_rule("AdaMax", _DENSE, 2, [0.5, 0.25, 0.5, 0.75, 0.125], [])
_rule("AddSign", _DENSE, 1, [0.25, 1.0, 0.5, 0.75], [])
_rule("PowerSign", _DENSE, 1, [0.25, 1.0, 0.5, 0.75], [])
_rule("AdamWithAmsgrad", "ResourceApply", 3, [0.5, 0.75, 0.25, 0.5, 0.75, 0.125], [])
_rule("Adagrad", _SPARSE, 1, [0.25], [])
_rule("AdagradV2", _SPARSE, 1, [0.25, 0.125], [])
_rule("Momentum", _SPARSE, 1, [0.25], [0.5])
_rule("KerasMomentum", "ResourceSparseApply", 1, [0.25], [0.5])
_rule("RMSProp", _SPARSE, 2, [0.25, 0.75, 0.5, 0.125], [])
_rule("CenteredRMSProp", _SPARSE, 3, [0.25, 0.75, 0.5, 0.125], [])

OPTIMIZERS.add("ScatterNdMax ScatterNdMin ResourceScatterNdMax ResourceScatterNdMin",
               add_update(scattered_rows))
OPTIMIZERS.add("StridedSliceAssign ResourceStridedSliceAssign",
               add_update(lambda m: [[0], [rows(m)], [2], m.x([(rows(m) + 1) // 2, ROW])]))
