"""What a learner acts in: mazes, other shipped problems, Gymnasium environments and logs of steps.

`catalogue.py` makes an `Environment` from whatever a user names. Start there, and at `environment.py`.

An observation has three forms. It is raw as the environment gives it. A perception has a symbol, which is a text, for
each attribute. An `Observation` has the position of each of those symbols in its attribute's alphabet.
"""
