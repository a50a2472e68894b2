"""The compiled learners, with a file for each mechanism. `step.py` has the main loop, and `memory.py` all the data.

These words and letters are used throughout:

- `m` is the engine's `Memory`, which every function takes.
- A *slot* is a rule's index in the memory's arrays. A *row* is a match set's index among those that are kept.
- `p0` is the perception at the last decision, and `p1` the perception now. `A` is the action set.
- A *vector* has a bit for each attribute and symbol. A perception sets one bit of each attribute, and a condition or an
  effect sets none where it has #. A *field* is the vector with all the bits of one attribute.
- `w` counts the 64-bit words of a vector, and `k` the outcomes of a rule.

Compiled code allocates nothing, and its inner loops avoid branches that cannot be predicted. So two idioms recur:

- To go through the bits that are set, a loop takes the lowest with `lowest_bit` and clears it by `word &= word - ONE`.
- To filter a list, a loop writes every item at `count`, and adds the test's truth value to `count`. An item that fails
  is overwritten by the next.
"""
