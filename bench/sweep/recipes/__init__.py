"""A recipe for each op that does real work. untimed.py says why the others have none."""

from sweep.recipes import (arrays, elementwise, images, layers, linalg, media, movement, optimizers,
                           quantized, reductions, sequences, sparse, special, state, text)

_FAMILIES = [
    elementwise.ELEMENTWISE, elementwise.CASTS, special.SPECIAL, reductions.REDUCTIONS,
    layers.PRODUCTS, layers.LAYERS, quantized.QUANTIZED, sequences.SEQUENCES, movement.MOVEMENT,
    movement.INDEXING, arrays.ARRAYS, sparse.SPARSE, state.VARIABLES, optimizers.OPTIMIZERS,
    state.LISTS, media.IMAGES, images.VISION, media.SIGNALS, media.RANDOM, special.SAMPLING,
    text.TEXT, text.TABLES, linalg.LINEAR_ALGEBRA,
]
RECIPES = [recipe for family in _FAMILIES for recipe in family.recipes]
