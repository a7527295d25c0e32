"""The groups of ops that are swept, each with a recording of its own.

A group has ELEMENTWISE, which gives the number of inputs of each element-wise op, and LINES, which
are beside those of its namesake in tests/cc_api/gradients/cases/. It may have NOT_SHARED, the ops
whose lines there are left out, and calls(), for other sweeps.
"""
