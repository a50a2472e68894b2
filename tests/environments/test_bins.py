"""Cutting real values into bins, in a simulator and in a log."""

import numpy as np
import pytest

import alcs_db as alcs
from alcs_db.environments.gymnasium import cutting
from alcs_db.errors import AlcsError, InputError

CAR = "MountainCar-v0"  # Its position lies from -1.2 to 0.6, and its velocity from -0.07 to 0.07.
LOG = {"s": [0.1, 0.7, 0.3], "a": [0, 1, 0], "r": [0, 1, 0], "sp": [0.7, 0.3, 0.2]}


@pytest.fixture(autouse=True)
def _brief_random_play(monkeypatch):
    monkeypatch.setattr(cutting, "_SAMPLED_STEPS", 300)


def cuts(source, bins):
    return alcs.environment(source, bins=bins).spec.bins


@pytest.mark.parametrize(
    "bins",
    [2, "2,2", np.int64(2), np.array([2, 2]), "-0.3/,2:-1:1", [[-0.3], [0]], "velocity=2,position=2"],
    ids=repr,
)
def test_every_way_to_give_bins_gives_the_same_cuts(bins):
    assert cuts(CAR, bins) == [[-0.3], [0]]


@pytest.mark.parametrize("source", [CAR, "RealMultiplexer3", LOG], ids=["Gymnasium", "shipped", "log"])
@pytest.mark.parametrize("bins", [2.5, [0.5], [None], [[None]], 0, "3:1:0", "many"], ids=repr)
def test_bins_that_cannot_be_read_are_refused_with_their_forms(source, bins):
    with pytest.raises(InputError, match=r"Cannot read the bins .* a count \(6\)"):
        cuts(source, bins)


@pytest.mark.parametrize(
    ("source", "bins", "words"),
    [
        (CAR, "1/0", "finite and rise"),
        (CAR, "2,2,2", "given for 3. The values are, in order: position, velocity"),
        (CAR, "position=2", "no bins were given for velocity"),
        (CAR, "positon=2,velocity=2", "Did you mean position"),
        (CAR, "5/", "into one bin"),
        ("FrozenLake-v1", 2, "takes no bins"),
        ("Maze4", 2, "takes no bins"),
        (LOG, "t=2", "no attribute of numbers named 't'"),
        (LOG | {"s": list("abc"), "sp": list("bca")}, 2, "no numbers to cut"),
    ],
)
def test_bins_that_do_not_suit_the_environment_are_refused(source, bins, words):
    with pytest.raises(AlcsError, match=words):
        cuts(source, bins)


def test_cut_points_outside_a_values_bounds_get_a_warning(caplog):
    cuts(CAR, "5/6,2")
    assert "No cut point of 5/6 lies within its value's bounds, -1.2 to 0.6" in caplog.text


def test_a_value_without_bounds_is_cut_where_random_play_takes_it():
    _, [low, high], _, _ = cuts("CartPole-v1", "1,3,1,1")
    assert -2 < low < high < 2


def test_a_logged_value_that_is_nearly_always_the_same_is_cut_between_its_extremes():
    states = [0.5] * 400 + [1.5]
    assert cuts({"s": states[:-1], "a": [0] * 400, "r": [0] * 400, "sp": states[1:]}, 2) == [[1]]
