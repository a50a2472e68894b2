"""Raw values and observations, in the rarer forms that logs and callers give them."""

import enum
import math
from collections import namedtuple

import numpy as np
import pytest

from alcs_db.environments import values
from alcs_db.environments.readers import _float32_edge

Door = enum.Enum("Door", "OPEN SHUT")
Row = namedtuple("Row", "extra state")
IN_ONE_COLUMN = [("x", "state", ["x"]), ("y", "state", ["y"])]
IN_TWO_COLUMNS = [("x", "x", []), ("y", "y", [])]


@pytest.mark.parametrize(
    ("read", "value", "meaning"),
    [
        (values.exact_text, b" open", " open"),
        (values.clean_text, b" open", "open"),
        (values.clean_text, Door.SHUT, "SHUT"),
        (values.entries_in, "{'lit': np.True_, 'x': np.int64(2)}", {"lit": True, "x": 2}),
        (values.parts_of_action, {"left": [0, 1], "right": 2}, [0, 1, 2]),
        (values.lower_end, "<3", -math.inf),
        (values.lower_end, "-1.5..3", -1.5),
        (values.lower_end, ">=3", 3),
    ],
)
def test_a_value_is_read(read, value, meaning):
    assert read(value) == meaning


@pytest.mark.parametrize(
    "observation",
    [{"state": {"x": 1, "y": 2}}, {"Y": 2, "X": 1}, Row("other", {"y": 2, "x": 1}), ["{'x': 1, 'y': 2}"], [1, 2]],
    ids=str,
)
def test_an_observation_gives_its_fields_by_column_by_name_or_in_order(observation):
    assert values.cells_in(observation, IN_ONE_COLUMN) == [1, 2]


def test_a_dictionary_can_be_the_cell_of_the_only_column():
    fields = [("state.x", "state", ["x"]), ("state.y", "state", ["y"])]
    assert values.cells_in({"y": 2, "x": 1}, fields) == [1, 2]


@pytest.mark.parametrize(
    ("read", "words"),
    [
        (lambda: values.read_number(np.zeros(2)), "not a number"),
        (lambda: values.split_digits(6, [2, 3]), "outside the split's 0 to 5"),
        (lambda: values.entries_in("[1]"), "no dictionary"),
        (lambda: values.combined_mask([1, 1, 1], [2, 2]), "each of the 4 values"),
        (lambda: values.cells_in({"state": {"x": 1}}, IN_ONE_COLUMN), "lacks a value"),
        (lambda: values.cells_in({"x": 1}, IN_TWO_COLUMNS), "lacks y"),
        (lambda: values.cells_in([1, 2, 3], IN_TWO_COLUMNS), "has 2 values, not 3"),
    ],
)
def test_what_cannot_be_read_is_named(read, words):
    with pytest.raises(ValueError, match=words):
        read()


@pytest.mark.parametrize("cut", [0.7, 0.1, -0.3, 0.1000000001, 16_777_217, 1e39])
def test_a_float32_falls_on_the_same_side_of_a_cut_whether_printed_or_widened(cut):
    edge, nearest = _float32_edge(cut), np.float32(min(cut, 3e38))
    for value in (np.nextafter(nearest, np.float32(-np.inf)), nearest, np.nextafter(nearest, np.float32(np.inf))):
        printed = float(str(value))
        assert (printed >= edge) == (float(value) >= edge) == (printed >= cut)
