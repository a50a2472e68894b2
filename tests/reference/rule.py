"""A rule of the plain twins. Perceptions, conditions and effects are strings, with a character for each attribute."""

from dataclasses import dataclass, field, replace
from functools import cache

FIGURES = ("quality", "reward", "immediate_reward", "numerosity", "experience", "t_alp", "t_ga", "t_av", "enhanceable")


@cache
def matches(condition, perception):
    return all(symbol in ("#", seen) for symbol, seen in zip(condition, perception, strict=True))


@cache
def change_between(before, after):
    """The effect that anticipates a step: the new symbol where there is one, and # elsewhere."""
    return without(after, before)


def without(symbols, others):
    """These symbols, with # wherever the others have the same one."""
    return "".join("#" if symbol == other else symbol for symbol, other in zip(symbols, others, strict=True))


def overlaid(under, over):
    """The symbols of `over`, and those of `under` where it has #."""
    return "".join(lower if upper == "#" else upper for lower, upper in zip(under, over, strict=True))


def only_at(attributes, symbols):
    """These symbols at these attributes, and # elsewhere."""
    return "".join(symbol if attribute in attributes else "#" for attribute, symbol in enumerate(symbols))


def specified(symbols):
    """The attributes that do not have #."""
    return [attribute for attribute, symbol in enumerate(symbols) if symbol != "#"]


@dataclass(eq=False)
class Rule:
    """A rule with a plain effect. Rules compare by identity, and `equals` is the papers' equality."""

    condition: str
    actions: tuple[int, ...]
    effect: str
    t_alp: int
    t_ga: int
    mark: list[set[str]] = field(default_factory=list)  # a set of symbols for each attribute, once it has been wrong
    quality: float = 0.5
    reward: float = 0.0
    immediate_reward: float = 0.0
    t_av: float = 0.0
    numerosity: int = 1
    experience: int = 1
    enhanceable: bool = False
    operator: str = "covering"
    parent: "Rule | None" = None
    second_parent: "Rule | None" = None
    birth: tuple[int, int, int] | None = None  # its rule_id, trial and step

    REWARDS = ("reward",)  # the fields that crossover and mergers average

    @classmethod
    def new(cls, condition, actions, effect, time, **fields):
        return cls(condition, actions, effect, t_alp=time, t_ga=time, **fields)

    def copy(self, time, operator):
        """A child that keeps the condition, actions, effect, quality, rewards and t_av. All else starts afresh."""
        as_new = {"mark": [], "numerosity": 1, "experience": 1, "enhanceable": False, "t_alp": time, "t_ga": time}
        return replace(self, **as_new, operator=operator, parent=self, second_parent=None)

    @property
    def specificity(self):
        return len(self.condition) - self.condition.count("#")

    @property
    def cubed_quality(self):
        return self.quality * self.quality * self.quality  # `**` would round otherwise

    def is_marked_only_at(self, perception):
        return self.mark == [{symbol} for symbol in perception]

    def equals(self, other):
        return self.condition == other.condition and self.actions == other.actions and self.has_effect_of(other)

    # What PEPACS and BEACS change.

    @property
    def expects_change(self):
        return self.effect.count("#") < len(self.effect)

    @property
    def changing_attributes(self):
        return specified(self.effect)

    def anticipates(self, before, after):
        return self.effect == change_between(before, after)

    def has_effect_of(self, other):
        return self.effect == other.effect

    def includes_effect_of(self, other):
        return self.effect == other.effect

    def can_be_specialised(self, before, after):
        """Whether each symbol of the effect did come true as a change."""
        return matches(self.effect, change_between(before, after))

    def specialise(self, before, after):
        """Expect each change of this step for which the effect has #."""
        unexpected = set(specified(change_between(before, after))).difference(specified(self.effect))
        self.condition = overlaid(self.condition, only_at(unexpected, before))
        self.effect = overlaid(self.effect, only_at(unexpected, after))

    def effects_document(self):
        return [{"symbols": list(self.effect)}]

    # For comparing with the engine.

    def document(self):
        """The rule in the JSON form of a population."""
        return {
            "condition": list(self.condition),
            "actions": list(self.actions),
            "effects": self.effects_document(),
            "mark": [sorted(symbols) for symbols in self.mark] or None,
        } | {name: getattr(self, name) for name in FIGURES}

    def history(self):
        """Its rule_id, born_trial, born_step, operator, parent_id and second_parent_id."""
        second_parent = None if self.second_parent is self.parent else self.second_parent
        parent_ids = [parent and parent.birth[0] for parent in (self.parent, second_parent)]
        return (*self.birth, self.operator, *parent_ids)
