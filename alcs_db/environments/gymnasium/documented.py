"""The names that Gymnasium documents for its environments, but does not expose."""

from alcs_db.rules.environment_spec import EnvironmentSpec

# The names of the attributes, and those of the actions.
_NAMES = {
    "CartPole": (["position", "velocity", "angle", "angular velocity"], ["push left", "push right"]),
    "MountainCar": (["position", "velocity"], ["accelerate left", "coast", "accelerate right"]),
    "FrozenLake": (["cell"], ["left", "down", "right", "up"]),
    "CliffWalking": (["cell"], ["up", "right", "down", "left"]),
    "Taxi": (["state"], ["south", "north", "east", "west", "pick up", "drop off"]),
    "Blackjack": (["sum", "dealer's card", "usable ace"], ["stick", "hit"]),
}
_TAXI_STANDS = {"0": "red", "1": "green", "2": "yellow", "3": "blue"}


def _family(spec: EnvironmentSpec) -> str:
    """The id without its version. It is empty for an object or a log, which may only share the name."""
    return "" if spec.live or spec.log else spec.id.split("-")[0]


def documented_names(spec: EnvironmentSpec) -> tuple[list[str] | None, list[str] | None]:
    """The names of the attributes and of the actions, or None for each."""
    return _NAMES.get(_family(spec), (None, None))


def documented_symbols(spec: EnvironmentSpec) -> dict[int, dict[str, str]]:
    """The names of symbols, by attribute. Only Taxi has any, if its split ends in the passenger and the destination."""
    sizes = list((spec.split or {}).values())
    if _family(spec) != "Taxi" or sizes[-2:] != [5, 4]:
        return {}
    passenger, destination = len(sizes) - 2, len(sizes) - 1
    at_stands = {symbol: f"at {name}" for symbol, name in _TAXI_STANDS.items()}
    return {passenger: at_stands | {"4": "in the taxi"}, destination: _TAXI_STANDS}
