"""Every op that takes floats, and every gradient, at 0, -0, the infinities and NaN."""
