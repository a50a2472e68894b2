"""A reader for each form that a log comes in. Each gives a `LogTable`, and none runs or unpickles anything."""
