"""The names that Gymnasium documents for its environments, but does not expose."""

from alcs_db.rules.environment_spec import EnvironmentSpec

_NAMES = {
    "CartPole": (["position", "velocity", "angle", "angular velocity"], ["push left", "push right"]),
    "MountainCar": (["position", "velocity"], ["accelerate left", "coast", "accelerate right"]),
    "FrozenLake": (["cell"], ["left", "down", "right", "up"]),
    "CliffWalking": (["cell"], ["up", "right", "down", "left"]),
    "Taxi": (["state"], ["south", "north", "east", "west", "pick up", "drop off"]),
    "Blackjack": (["sum", "dealer's card", "usable ace"], ["stick", "hit"]),
}
_STANDS = {"0": "red", "1": "green", "2": "yellow", "3": "blue"}


def _family(spec: EnvironmentSpec) -> str:
    return "" if spec.live or spec.log else spec.id.split("-")[0]


def documented_names(spec: EnvironmentSpec) -> tuple[list[str] | None, list[str] | None]:
    """Of the attributes, and of the actions."""
    return _NAMES.get(_family(spec), (None, None))


def documented_symbols(spec: EnvironmentSpec) -> dict[int, dict[str, str]]:
    """By attribute."""
    if _family(spec) == "Taxi" and list((spec.split or {}).values())[-2:] == [5, 4]:
        last = len(spec.split or ()) - 1
        return {
            last - 1: {symbol: f"at {name}" for symbol, name in _STANDS.items()} | {"4": "in the taxi"},
            last: _STANDS,
        }
    return {}
