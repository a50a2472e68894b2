"""Another library's settings, under one name."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from alcs_db.errors import unknown


@dataclass(frozen=True)
class Preset:
    defaults: Mapping[str, Any]  # that the library's users change
    habits: Mapping[str, Any]  # that its code fixes
    maze_steps: int

    def parameters(self, chosen: Mapping[str, Any]) -> dict[str, Any]:
        """pyalcs has one rate for quality and rewards, so `beta_rl` follows a `chosen` beta."""
        return {**self.defaults, **self.habits, "beta_rl": chosen.get("beta", self.defaults["beta"])}


PYALCS = Preset(
    defaults={"beta": 0.05, "gamma": 0.95, "epsilon": 0.5, "do_ga": False, "bias": "none"},
    habits={
        "random_choice": "actions",
        "weigh_numerosity": True,
        "random_ties": True,
        "divide_negative": False,
        "initial_experience": 0,
        "strict_subsumption": True,
        "u_max_variant": "pyalcs",
        **dict.fromkeys(("consider_all", "bootstrap_truncated", "inherit_reward", "guide_exploring"), False),
    },
    maze_steps=50,
)
PRESETS = {"pyalcs": PYALCS}


def preset_named(name: str) -> Preset:
    if not isinstance(name, str) or name.lower() not in PRESETS:
        raise unknown("preset", str(name), PRESETS)
    return PRESETS[name.lower()]


def by_preset(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """For telling settings apart in few words: a preset's name in place of all its habits."""
    for name, preset in PRESETS.items():
        if all(parameters.get(key) == value for key, value in preset.habits.items()):
            return {"preset": name} | {key: value for key, value in parameters.items() if key not in preset.habits}
    return {"preset": "none", **parameters}
