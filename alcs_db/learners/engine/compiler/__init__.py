"""Turning the engine into machine code and loading it. No other package knows Numba's internals."""
