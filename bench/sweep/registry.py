"""The entries that come from a program's op registry: each recipe, in each type and size."""

import tempfile
from pathlib import Path
from typing import Any, Iterator

import tensorflow as tf
from tensorflow.core.framework.op_def_pb2 import OpList

from race.contenders import Command
from sweep.case import Entry
from sweep.recipe import Recipe
from sweep.recipes import RECIPES
from sweep.recipes.types import ANY

# Elements of an op's main input. A small one shows the cost of a call. A large one is worth a
# second thread, and still fits in a core's cache, so that memory does not make all kernels alike.
_SIZES = {"small": 1000, "large": 100_000}
_STRING_COST = 10  # An op on strings gets fewer elements, by this factor.
# The first of these that an op has gives the type of its data, rather than of its indices.
_DATA_ATTRS = ["dtype", "element_dtype", "Tparams", "Tvalues", "T"]


def entries(program: Path) -> Iterator[Entry]:
    with tempfile.TemporaryDirectory() as folder:
        Command([program, "ops", "--out", file := Path(folder, "ops.pb")]).output()
        ops = {op.name: op for op in OpList.FromString(file.read_bytes()).op}
    for recipe in RECIPES:
        title = ".".join(filter(None, [recipe.op, recipe.form]))
        for dtype in _types(recipe, ops[recipe.op]) if recipe.op in ops else []:
            for size, elements in _SIZES.items():
                elements //= _STRING_COST if dtype == "string" else 1
                name = f"{recipe.family}/{title}/{dtype}/{size}"
                yield Entry(name, dtype, recipe.build, recipe.slack, recipe.op, elements)


def _types(recipe: Recipe, op: Any) -> list[str]:
    if isinstance(recipe.types, list):
        return recipe.types
    attrs = {attr.name: attr for attr in op.attr}
    name = recipe.types or next((name for name in _DATA_ATTRS if name in attrs), "")
    if name not in attrs:
        raise ValueError(f"the recipe for {op.name} must say which types it is for")
    allowed = [tf.as_dtype(dtype).name for dtype in attrs[name].allowed_values.list.type]
    return [dtype for dtype in allowed if dtype != "variant"] or ANY
