"""Short numerical programs, of the kind that people write by hand."""

from typing import Any

import tensorflow as tf

from sweep.maker import Maker


def heat(m: Maker) -> Any:
    """Heat spreads over a grid."""
    def step(_: Any, u: Any) -> list[Any]:
        around = tf.roll(u, 1, 0) + tf.roll(u, -1, 0) + tf.roll(u, 1, 1) + tf.roll(u, -1, 1)
        return [0.6 * u + 0.1 * around]

    return m.loop(20, step, m.x([m.about(200), 200]))


def bodies(m: Maker) -> Any:
    """Bodies attract each other."""
    def step(_: Any, at: Any, speed: Any) -> list[Any]:
        apart = at[None] - at[:, None]
        pull = apart * tf.pow(tf.reduce_sum(apart * apart, 2, True) + 0.1, -1.5)
        speed += 1e-3 * tf.reduce_sum(pull, 1)
        return [at + 1e-3 * speed, speed]

    shape = [m.about(200), 3]
    return m.loop(3, step, m.x(shape), m.x(shape))


def options(m: Maker) -> Any:
    """The prices of call options, by the formula of Black and Scholes."""
    def normal(x: Any) -> Any:
        return 0.5 + 0.5 * tf.math.erf(x * 0.5**0.5)

    spot, years = m.x([100_000], 80, 120), m.x([100_000], 0.5, 2)
    spread = 0.2 * tf.sqrt(years)
    d = (tf.math.log(spot / 100) + 0.05 * years) / spread
    return spot * normal(d) - 100 * tf.exp(-0.03 * years) * normal(d - spread)
