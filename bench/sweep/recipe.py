"""How to make the graph that times an op. Nothing here or in recipes/ imports TensorFlow."""

from typing import TYPE_CHECKING, Any, Callable, NamedTuple

if TYPE_CHECKING:
    from sweep.maker import Maker

Build = Callable[["Maker"], Any]


class Recipe(NamedTuple):
    family: str
    op: str
    form: str  # Tells apart the recipes of one op.
    build: Build
    types: str | list[str]  # See Family.add.
    slack: float


class Family:
    def __init__(self, name: str):
        self.name = name
        self.recipes: list[Recipe] = []

    def add(self, ops: str, build: Build | None = None, *, types: str | list[str] = "",
            slack: float = 10, **forms: Build) -> None:
        """Gives each of `ops`, which spaces separate, one recipe or several named forms.

        A recipe is used for each type that the attr `types` allows, or for each of a list of types.
        By default the attr is the one that gives the type of the op's data. `slack` multiplies the
        tolerance.
        """
        for op in ops.split():
            for form, function in ({"": build} if build else forms).items():
                self.recipes.append(Recipe(self.name, op, form, function, types, slack))
