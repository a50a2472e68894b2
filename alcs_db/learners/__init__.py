"""The learners. Only `agent` and `engine` import Numba."""
