"""Simulate, solve and learn MDPs on JAX, many seeds at once.

Axes: S states, A actions, U successors of one pair, d features, T steps, R recorded steps.
"""

import lazy_loader

# The names in __init__.pyi load on first use, so that the command line starts without JAX.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
