"""A command reads nothing from the store twice."""

import pytest

import alcs_db as alcs
from alcs_db.service import pages
from alcs_db.service.compaction_options import Options
from alcs_db.service.pages.paging import RuleQuery
from alcs_db.store.local import LocalStore

FIRST_PAGES = {"where": 0, "absorbed": 0, "descent": 0}
COMMANDS = {
    "compare": (3, lambda store: alcs.compare(store, "acs2-1", "acs2-2")),
    "compare with a compaction": (3, lambda store: alcs.compare(store, "beacs", "beacs:cracs")),
    "why": (3, lambda store: alcs.why(store, "beacs", 1)),
    "history": (4, lambda store: alcs.history(store, "beacs", 1)),
    "trace": (3, lambda store: alcs.trace(store, "beacs")),
    "evaluate": (2, lambda store: alcs.evaluate(store, "beacs", trials=0)),
    "plot curves": (2, lambda store: alcs.plot_curves(store, "beacs")),
    "about": (3, lambda store: pages.population.about(store, "beacs")),
    "rule": (7, lambda store: pages.rule.rule(store, "beacs:cracs", 8, FIRST_PAGES)),
    "trial": (3, lambda store: pages.trial.trial(store, "beacs", 0, None)),
    "comparison": (5, lambda store: pages.comparison.comparison(store, "bacs", "beacs", RuleQuery(), None, {})),
    "removals": (2, lambda store: pages.compaction.removals(store, "beacs:cracs", RuleQuery(), None, None)),
    "effect": (3, lambda store: pages.compaction.effect(store, "beacs", Options())),
}


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_makes_few_calls_of_the_store(trained, monkeypatch, brief_play, command):
    calls = []

    def counting(method):
        return lambda *arguments, **options: calls.append(arguments[1:]) or method(*arguments, **options)

    for name in ("_answer", "read"):
        monkeypatch.setattr(LocalStore, name, counting(getattr(LocalStore, name)))
    most, run = COMMANDS[command]
    run(trained)
    assert 0 < len(calls) <= most
