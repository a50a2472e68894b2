"""The compiled learners, a file per mechanism.

Every function takes the engine's `Memory` as `m`. A rule is known by its slot there. `m.p0` is the
perception at the last decision and `m.p1` the one now; `A` in comments is the action set.
"""
