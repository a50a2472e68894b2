"""A policy outside a maze: which rule decides where, over the two attributes with most values."""

from collections.abc import Collection, Sequence
from itertools import product
from textwrap import shorten

from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle

from alcs_db.analysis.words.vocabulary import words_for
from alcs_db.plots.drawing import colour, columns_for
from alcs_db.rules.decision_list import DecisionList, ListRule, in_symbol_order
from alcs_db.rules.population import Population
from alcs_db.rules.transitions import Perception
from alcs_db.rules.words import Words

_MOST_PANELS = 24
_MOST_VALUES = 40  # along one side
_MOST_RULES = 60
_LONGEST_CONDITION = 120  # characters


def _usage(policy: Population, words: Words) -> Figure:
    shown = DecisionList.of(policy).rules[:_MOST_RULES]
    figure = Figure(figsize=(9, 1.2 + 0.42 * len(shown)))
    axes = figure.add_subplot(xlabel="Share of the decisions (%)", ylabel="Rule", ylim=(len(shown) - 0.5, -0.8))
    axes.barh(range(len(shown)), [100 * (rule.usage or 0) for rule in shown], 0.3, color=colour(0))
    axes.set(yticks=range(len(shown)), yticklabels=[rule.rule_no for rule in shown])
    phrases, sentences = policy.kind.phrases(words), policy.kind.sentences(words)
    for row in range(len(shown)):
        condition = phrases[row].condition
        sentence = sentences[row].replace(condition, shorten(condition, _LONGEST_CONDITION, placeholder=" …"), 1)
        axes.text(0, row - 0.22, f" {sentence}", fontsize=8, clip_on=True)
    return figure


def _frame(axes: Axes, names: Sequence[str], values: Sequence[Sequence[str]]) -> None:
    (down, across), long = values, any(len(symbol) > 3 for symbol in values[1])
    axes.set(xlim=(-0.5, len(across) - 0.5), ylim=(len(down) - 0.5, -0.5), ylabel=names[0], xlabel=names[1])
    axes.set_xticks(range(len(across)), across, rotation=45 * long, ha="right" if long else "center")
    axes.set_yticks(range(len(down)), down)
    axes.tick_params(length=0, labelsize=7)
    axes.label_outer()


def _plain_first(rule: ListRule) -> tuple[int, tuple[int, ...]]:
    """So that single actions get the colours that differ most."""
    return len(rule.act.actions), rule.act.actions


def policy_map(policy: Population, perceptions: Collection[Perception]) -> Figure:
    """A panel for each value of the other attributes that it tests; or if that is too many, how much each rule acts."""
    rules, words = DecisionList.of(policy), words_for(policy)
    values = [in_symbol_order(set(column)) for column in zip(*perceptions, strict=True)]
    tested = {at for rule in rules.rules for at in rule.tests}
    ranked = sorted(range(len(values)), key=lambda at: (at not in tested, -len(values[at])))
    sides, others = sorted(ranked[:2]), sorted(set(ranked[2:]) & tested)
    cells = {(tuple(one[at] for at in others), *(one[at] for at in sides)): one for one in perceptions}
    known = {key[0] for key in cells}
    if len(sides) < 2 or len(known) > _MOST_PANELS or max(len(values[at]) for at in sides) > _MOST_VALUES:
        return _usage(policy, words)
    panels = sorted(known, key=lambda own: [values[at].index(symbol) for at, symbol in zip(others, own, strict=True)])
    down, across = (values[at] for at in sides)
    columns, size = min(4, len(panels)), min(0.5, 2.6 / len(panels) ** 0.5 / max(len(across), 4) * 2.2)
    rows = -(-len(panels) // columns)
    figure = Figure(
        figsize=(max(5.5, 1.2 + columns * (len(across) * size + 0.5)), 1.6 + rows * (len(down) * size + 0.5))
    )
    choices = dict.fromkeys(words.act(rule.act) for rule in sorted(rules.rules, key=_plain_first))
    fills = {choice: to_rgba(colour(number), 0.55 / (1 + number // 7)) for number, choice in enumerate(choices)}
    for number, own in enumerate(panels, 1):
        axes = figure.add_subplot(rows, columns, number)
        named = (words.symbol_names.get(at, {}).get(symbol, symbol) for at, symbol in zip(others, own, strict=True))
        axes.set_title(
            "\n".join(f"{words.attribute_names[at]} is {name}" for at, name in zip(others, named, strict=True)),
            fontsize=8,
        )
        for (y, row), (x, column) in product(enumerate(down), enumerate(across)):
            if perception := cells.get((own, row, column)):
                rule = rules.matching(perception)[0]
                axes.add_patch(Rectangle((x - 0.5, y - 0.5), 1, 1, fc=fills[words.act(rule.act)], ec="white", lw=0.5))
                axes.text(x, y, str(rule.rule_no), ha="center", va="center", fontsize=7)
        _frame(axes, [words.attribute_names[at] for at in sides], (down, across))
    handles = [Patch(facecolor=fill) for fill in fills.values()]
    blank = len(cells) < len(panels) * len(down) * len(across)
    title = "Numbers are the rules that decide." + " Training never acted in a blank cell." * blank
    across_legend = columns_for(figure, fills)
    figure.legend(handles, list(fills), loc="outside lower center", ncols=across_legend, title=title)
    figure.set_figheight(figure.get_figheight() + 0.2 * ((len(fills) - 1) // across_legend))
    return figure
