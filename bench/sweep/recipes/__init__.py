"""A recipe for each op that does real work. untimed.py says why the others have none."""

from sweep.recipes import elementwise, layers, media, movement, reductions, sparse, state, text

_FAMILIES = [
    elementwise.ELEMENTWISE, elementwise.CASTS, reductions.REDUCTIONS, layers.PRODUCTS,
    layers.LAYERS, movement.MOVEMENT, movement.INDEXING, sparse.SPARSE, state.VARIABLES,
    state.LISTS, media.IMAGES, media.SIGNALS, media.RANDOM, text.TEXT, text.TABLES,
]
RECIPES = [recipe for family in _FAMILIES for recipe in family.recipes]
