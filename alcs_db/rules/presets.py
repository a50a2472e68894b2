"""Another library's settings, under one name."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from alcs_db.errors import unknown


@dataclass(frozen=True)
class Preset:
    defaults: Mapping[str, Any]  # the values that the library's users may change
    habits: Mapping[str, Any]  # the values that its code fixes
    maze_steps: int  # its limit on a trial in a maze

    def shaped(self, parameters: Mapping[str, Any]) -> bool:
        """Whether these parameters have all of the library's habits."""
        return all(parameters.get(name) == value for name, value in self.habits.items())


PYALCS = Preset(
    defaults={"beta": 0.05, "beta_rl": 0.05, "gamma": 0.95, "epsilon": 0.5, "do_ga": False, "bias": "none"},
    habits={
        "random_choice": "actions",
        "weigh_numerosity": True,
        "random_ties": True,
        "divide_negative": False,
        "initial_experience": 0,
        "strict_subsumption": True,
        "u_max_variant": "pyalcs",
        "max_action_set": None,
        **dict.fromkeys(("consider_all", "bootstrap_truncated", "inherit_reward", "guide_exploring"), False),
    },
    maze_steps=50,
)
PRESETS = {"pyalcs": PYALCS}


PYALCS_NAMES = {
    "initial_q": "initial_quality",
    "do_subsumption": "ga_subsumption",
    "biased_exploration": "bias_chance",
    "biased_exploration_prob": "bias_chance",
    "er_samples_number": "replays",
    "er_buffer_size": "buffer_size",
    "er_min_samples": "buffer_min",
}
PYALCS_BIASES = {"EpsilonGreedy": "none", "ActionDelay": "action_delay", "KnowledgeArray": "knowledge_array"}


def from_pyalcs(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Our parameters for the `settings` of pyalcs, with its habits. Settings of anyone else give none."""
    if "do_action_planning" not in settings:
        return {}
    parameters = {**PYALCS.habits, **{ours: settings[name] for name, ours in PYALCS_NAMES.items() if name in settings}}
    selectable = "biased_exploration_prob" in settings  # before that, both biases were always at work
    parameters["bias"] = PYALCS_BIASES.get(str(settings.get("action_selector")), "none") if selectable else "both"
    if parameters["bias"] == "none":
        parameters.pop("bias_chance", None)
    if is_limited_by_u_max(settings):
        parameters["u_max"] = settings["u_max"]
    return parameters | ({"rho_version": 2} if settings.get("rho_update_version") == "2" else {})


def is_limited_by_u_max(settings: Mapping[str, Any]) -> bool:
    """Whether another library's u_max is a limit at all."""
    u_max, attributes = settings.get("u_max"), settings.get("classifier_length")
    return isinstance(u_max, int) and isinstance(attributes, int) and 0 < u_max < attributes


def preset_named(name: str) -> Preset:
    if not isinstance(name, str) or name.lower() not in PRESETS:
        raise unknown("preset", str(name), PRESETS)
    return PRESETS[name.lower()]


def by_preset(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """The parameters with a preset's name in place of all its habits, which tells settings apart in fewer words."""
    for name, preset in PRESETS.items():
        if preset.shaped(parameters):
            return {"preset": name} | {key: value for key, value in parameters.items() if key not in preset.habits}
    return {"preset": "none", **parameters}
