"""A policy outside a maze: which rule decides where, over the two attributes with most values."""

import math
from collections.abc import Collection, Mapping, Sequence
from itertools import product
from textwrap import shorten

from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle

from alcs_db.analysis.words.vocabulary import words_for
from alcs_db.plots.drawing import COLOURS, colour, columns_for
from alcs_db.rules.decision_list import DecisionList, ListRule, in_symbol_order
from alcs_db.rules.population import Population
from alcs_db.rules.transitions import Perception
from alcs_db.rules.words import Words

_MOST_PANELS = 24
_MOST_VALUES = 40  # along one side
_MOST_RULES = 60
_LONGEST_CONDITION = 120  # characters
_LONGEST_LEVEL_LABEL = 3  # Longer labels along the bottom are slanted.
_PANELS_ACROSS = 4

Colour = tuple[float, float, float, float]


def _usage(policy: Population, words: Words) -> Figure:
    """A bar for each rule's share of the decisions, under the rule in words."""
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


class _Map:
    """The perceptions laid out in panels. Two attributes span each panel, and the other tested ones choose it."""

    def __init__(self, rules: DecisionList, perceptions: Collection[Perception]) -> None:
        self.values = [in_symbol_order(set(column)) for column in zip(*perceptions, strict=True)]  # by attribute
        tested = {attribute for rule in rules.rules for attribute in rule.tests}
        ranked = sorted(range(len(self.values)), key=lambda number: (number not in tested, -len(self.values[number])))
        self.side_attributes = sorted(ranked[:2])
        self.panel_attributes = sorted(set(ranked[2:]) & tested)
        # For each panel's symbols, this has a perception for each cell's symbols.
        self.panels: dict[Perception, dict[Perception, Perception]] = {}
        for perception in perceptions:
            panel = tuple(perception[attribute] for attribute in self.panel_attributes)
            cell = tuple(perception[attribute] for attribute in self.side_attributes)
            self.panels.setdefault(panel, {})[cell] = perception

    @property
    def sides(self) -> list[Sequence[str]]:
        """The symbols down a panel, and those across it."""
        return [self.values[attribute] for attribute in self.side_attributes]

    @property
    def can_be_drawn(self) -> bool:
        return len(self.sides) == 2 and len(self.panels) <= _MOST_PANELS and max(map(len, self.sides)) <= _MOST_VALUES

    def order_of(self, panel: Perception) -> list[int]:
        symbols = zip(self.panel_attributes, panel, strict=True)
        return [self.values[attribute].index(symbol) for attribute, symbol in symbols]

    def title_of(self, panel: Perception, words: Words) -> str:
        return "\n".join(
            f"{words.attribute_names[attribute]} is {words.symbol_names.get(attribute, {}).get(symbol, symbol)}"
            for attribute, symbol in zip(self.panel_attributes, panel, strict=True)
        )


def _frame(axes: Axes, layout: _Map, words: Words) -> None:
    down, across = layout.sides
    name_down, name_across = (words.attribute_names[attribute] for attribute in layout.side_attributes)
    axes.set(xlim=(-0.5, len(across) - 0.5), ylim=(len(down) - 0.5, -0.5), ylabel=name_down, xlabel=name_across)
    if any(len(symbol) > _LONGEST_LEVEL_LABEL for symbol in across):
        axes.set_xticks(range(len(across)), across, rotation=45, ha="right")
    else:
        axes.set_xticks(range(len(across)), across)
    axes.set_yticks(range(len(down)), down)
    axes.tick_params(length=0, labelsize=7)
    axes.label_outer()


def _fills(rules: Sequence[ListRule], words: Words) -> dict[str, Colour]:
    """A colour for each choice. Single actions get those that differ most, and a colour that is used again is paler."""
    in_order = sorted(rules, key=lambda rule: (len(rule.act.actions), rule.act.actions))
    choices = dict.fromkeys(words.act(rule.act) for rule in in_order)
    return {
        choice: to_rgba(colour(number), alpha=0.55 / (1 + number // len(COLOURS)))
        for number, choice in enumerate(choices)
    }


def _add_legend(figure: Figure, fills: Mapping[str, Colour], has_blank_cells: bool) -> None:
    title = "Numbers are the rules that decide."
    if has_blank_cells:
        title += " Training never acted in a blank cell."
    columns = columns_for(figure, fills)
    handles = [Patch(facecolor=fill) for fill in fills.values()]
    figure.legend(handles, list(fills), loc="outside lower center", ncols=columns, title=title)
    further_rows = (len(fills) - 1) // columns
    figure.set_figheight(figure.get_figheight() + 0.2 * further_rows)


def policy_map(policy: Population, perceptions: Collection[Perception]) -> Figure:
    """A map of which rule decides at each perception; or if that would be too large, how much each rule acts."""
    rules, words = DecisionList.of(policy), words_for(policy)
    layout = _Map(rules, perceptions)
    if not layout.can_be_drawn:
        return _usage(policy, words)
    down, across = layout.sides
    columns = min(_PANELS_ACROSS, len(layout.panels))
    rows = math.ceil(len(layout.panels) / columns)
    panel_inches = 5.72 / math.sqrt(len(layout.panels))
    cell_inches = min(0.5, panel_inches / max(len(across), 4))
    width = max(5.5, 1.2 + columns * (len(across) * cell_inches + 0.5))
    figure = Figure(figsize=(width, 1.6 + rows * (len(down) * cell_inches + 0.5)))
    fills = _fills(rules.rules, words)
    for number, panel in enumerate(sorted(layout.panels, key=layout.order_of), 1):
        axes = figure.add_subplot(rows, columns, number)
        axes.set_title(layout.title_of(panel, words), fontsize=8)
        for (y, row), (x, column) in product(enumerate(down), enumerate(across)):
            if perception := layout.panels[panel].get((row, column)):
                rule = rules.matching(perception)[0]
                axes.add_patch(Rectangle((x - 0.5, y - 0.5), 1, 1, fc=fills[words.act(rule.act)], ec="white", lw=0.5))
                axes.text(x, y, str(rule.rule_no), ha="center", va="center", fontsize=7)
        _frame(axes, layout, words)
    _add_legend(figure, fills, any(len(cells) < len(down) * len(across) for cells in layout.panels.values()))
    return figure
