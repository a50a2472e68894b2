"""A population as the objects of pyalcs or of the CRACS authors' library, ready for its agent."""

from copy import copy
from importlib import import_module
from typing import Any

from alcs_db.errors import InputError
from alcs_db.formats.json_form import rule_documents
from alcs_db.formats.peers.objects import STATISTICS
from alcs_db.rules.population import Population
from alcs_db.rules.rule_tables import STATES
from alcs_db.rules.text import WILDCARD

_COMMON = "agents.common.classifier_components"
_PEPACS, _BEACS = "agents.pepacs.classifier_components", "agents.beacs.classifier_components"
# For the package of each configuration: its list, its classifier, and its class for a distribution.
_CLASSES = {
    "lcs.agents.acs2": ("ClassifiersList", "Classifier", "ProbabilityEnhancedAttribute"),
    "agents.common": ("agents.acs2:ACS2ClassifiersList", f"{_COMMON}:BaseClassifier", None),
    "agents.bacs": ("BACSClassifiersList", f"{_COMMON}:BaseClassifier", None),
    "agents.pepacs": (
        "PEPACSClassifiersList",
        f"{_PEPACS}:PEPACSClassifier",
        f"{_PEPACS}:ProbabilityEnhancedAttribute",
    ),
    "agents.beacs": ("BEACSClassifiersList", f"{_BEACS}:BEACSClassifier", None),
}


def _load(package: str, name: str | None) -> Any:
    module, _, attribute = (name or "").rpartition(":")
    return name and getattr(import_module(module or package), attribute, None)


def _filled(template: Any, cells: list[Any]) -> Any:
    """A condition or effect like the template, with these cells."""
    copied = copy(template)
    copied._items = type(template._items)(cells)
    return copied


def to_peer(population: Population, configuration: Any) -> Any:
    """A `population` as the list of classifiers that an agent with this `configuration`, its cfg, takes."""
    population.kind.require_learned("to give another library")
    modules = [kind.__module__.rpartition(".")[0] for kind in type(configuration).__mro__]
    package = next((module for module in modules if module in _CLASSES), None)
    if package is None:
        raise InputError("Expected a configuration of pyalcs's ACS2 or of the CRACS authors' library.")
    container, classifier_class, distribution = (_load(package, name) for name in _CLASSES[package])
    can_hold = {
        "effects": True,
        "genotypes": False,
        "action sequences": getattr(configuration, "bs_max", 0) > 0,
        "outcome lists": package == "agents.beacs",
    }
    if lacking := sorted(need for need in population.needs() if not can_hold.get(need, distribution)):
        raise InputError(
            f"These rules have {' and '.join(lacking)}, which this configuration of {package} cannot hold."
        )
    if len(population) and population.attributes != configuration.classifier_length:
        raise InputError(
            f"The rules have {population.attributes} attributes, "
            f"but the configuration has {configuration.classifier_length}."
        )

    def cells(symbols: list[Any]) -> list[Any]:
        wildcard = configuration.classifier_wildcard
        return [
            distribution(cell) if isinstance(cell, dict) else wildcard if cell == WILDCARD else cell for cell in symbols
        ]

    classifiers = container()
    # That library weighs each rule by its numerosity, so it would choose otherwise than these rules were meant to.
    would_weigh = package == "lcs.agents.acs2" and not population.settings.weigh_numerosity
    for rule in rule_documents(population):
        classifier = classifier_class(action=rule["actions"][0], cfg=configuration)
        classifier.condition = _filled(classifier.condition, cells(rule["condition"]))
        outcomes = [cells(effect["symbols"]) for effect in rule["effects"]]
        if package == "agents.beacs":
            classifier.effect.effect_list = [_filled(classifier.effect.effect_list[0], outcome) for outcome in outcomes]
            classifier.effect.effect_detailled_counter = [effect.get("count", 1) for effect in rule["effects"]]
            classifier.effect.enhanced_trace_ga = [
                len({cell == WILDCARD for cell in column}) == 1 for column in zip(*outcomes, strict=True)
            ]
            for name in STATES:
                setattr(classifier, name, tuple(rule.get(name) or ()) or getattr(classifier, name))
        else:
            classifier.effect = _filled(classifier.effect, outcomes[0])
        if rule["actions"][1:]:
            classifier.behavioral_sequence = rule["actions"][1:]
        for marked, symbols in zip(classifier.mark, rule["mark"] or (), strict=False):
            marked.update(symbols)
        # Their clocks start again from 0.
        rule |= {"t_alp": 0, "t_ga": 0, "t_bseq": 0} | ({"numerosity": 1} if would_weigh else {})
        for name, key in STATISTICS.items():
            if hasattr(classifier, name) and key in rule:
                setattr(classifier, name, rule[key])
        classifiers.append(classifier)
    return classifiers
