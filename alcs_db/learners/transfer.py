"""Moving settings, rules and models into the engine's memory, and rules out of it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from alcs_db.environments.environment import Environment
from alcs_db.environments.experience import Experience
from alcs_db.environments.model import Model
from alcs_db.learners.engine.compiler.arrays import records
from alcs_db.learners.engine.memory import BIASES, ENCODINGS, KEPT_MATCH_SETS, MOVE, NONE, SETTINGS, WORD_BITS, Memory
from alcs_db.rules.bits import BitRules, Layout, Vectors, expand, state_symbols, unpack
from alcs_db.rules.genotypes import BINARY, GENES
from alcs_db.rules.history import OPERATORS
from alcs_db.rules.limits import MAX_COUNT
from alcs_db.rules.population import Population
from alcs_db.rules.rule_tables import ESTIMATES, HISTORY, NEW_RULE, SCHEMAS, STATES, conforming, in_order
from alcs_db.rules.transitions import Perception

Columns = dict[str, Any]

# Where trials have one step, perceptions seldom recur, and keeping many match sets costs more than it saves.
_FEW_MATCH_SETS = 8


def write_settings(memory: Memory, parameters: Mapping[str, Any], environment: Environment) -> None:
    """Give the engine its parameters, each as a number, and set it to explore."""
    settings = {
        **parameters,
        "encoding": ENCODINGS[parameters["encoding"]],
        "majority": parameters["resolution"] == "majority",
        "bias": BIASES[parameters["bias"]],
        "random_rules": parameters["random_choice"] == "rules",
        "u_max": parameters["u_max"] or len(environment.alphabets),
        "theta_outcomes": parameters["theta_outcomes"] or MAX_COUNT,
        "max_action_set": parameters["max_action_set"] or MAX_COUNT,
        "generalise_parent": parameters["u_max_variant"] == "pyalcs",
        "gamma": 1 if memory.uses["average_reward"] else parameters["gamma"],
        "actions": environment.actions,
        "max_steps": environment.max_steps,
        "masked": environment.masks is not None,
        "kept_match_sets": _FEW_MATCH_SETS if environment.max_steps == 1 else KEPT_MATCH_SETS,
        "exploring": True,
        "alternating": False,
        "other_epsilon": 0,
        "starts_in_order": False,
    }
    for name in SETTINGS.names or ():
        memory.settings[name] = settings[name]
    memory.state["rho"] = parameters["rho"]


def write_aliased(memory: Memory, perceptions: Sequence[Perception], layout: Layout) -> None:
    """Set the perceptions that BEACS takes to be aliased."""
    memory.state["aliased_count"] = len(perceptions)
    memory.grow(aliased_perceptions=len(perceptions))
    memory.aliased_perceptions[: len(perceptions)] = layout.encode(perceptions)


def read_aliased(memory: Memory, layout: Layout) -> list[list[str]]:
    """The perceptions that BEACS has found to be aliased, in sorted order."""
    return sorted(layout.decode(memory.aliased_perceptions[: memory.state["aliased_count"]]).to_pylist())


def write_model(memory: Memory, model: Model, layout: Layout) -> None:
    """Give the engine a model to play, and the transitions on which knowledge is measured."""
    memory.moves = records(len(model.moves), MOVE)
    memory.moves["until"] = model.move_until
    for name in ("next", "reward", "ends"):
        memory.moves[name] = model.moves[name]
    memory.first_move, memory.start_until = model.first_move, model.start_until
    memory.state_perceptions = layout.encode(model.seen)
    # A model's transitions are between perceptions. The engine takes, for each, the first state that shows it.
    _, state_showing = np.unique(model.perception_of, return_index=True)
    before, action, after = model.transitions.triples.T
    transitions = np.column_stack([state_showing[before], action, state_showing[after]])
    memory.transitions = transitions.astype(np.int64, order="C")


def first_bits_of(memory: Memory) -> NDArray[np.intp]:
    """For each attribute, the bit of its first symbol."""
    return np.searchsorted(memory.attribute_of, np.arange(len(memory.attribute_bits)))


def take_moves(memory: Memory, model: Model, experience: Experience) -> None:
    """Add to the record the moves that compiled play has counted, and set those counts back to zero."""
    taken = np.flatnonzero(memory.moves["taken"])
    if not len(taken):
        return
    _, bits = unpack(memory.state_perceptions)
    positions = bits.reshape(len(model.seen), -1) - first_bits_of(memory)  # [state, attribute], in the alphabets
    observations = list(map(tuple, positions.tolist()))
    moves, counts, starts = model.moves[taken], memory.moves["taken"][taken], memory.moves["starts"][taken]
    columns = (moves["state"], moves["action"], moves["next"], moves["reward"], moves["ends"] * counts, starts, counts)
    for state, action, next_state, *figures in zip(*(column.tolist() for column in columns), strict=True):
        experience.add((observations[state], action, observations[next_state]), *figures)
    memory.moves["taken"] = memory.moves["starts"] = 0


def _items_of(lengths: NDArray[Any]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """For lists of these lengths laid end to end: the list that each item is in, and its position there."""
    return expand(np.zeros(len(lengths), np.intp), lengths)


def write_rules(memory: Memory, population: Population, layout: Layout) -> None:
    """Fill the first slots of an empty memory. The entry point `take_in_rules` must follow."""
    count, bits = len(population), BitRules.of(population, layout)
    memory.grow(slots=count, outcomes=bits.outcome_total.max(initial=1))
    memory.state["free_count"] -= count
    for name in NEW_RULE:
        memory.rules[name][:count] = population.column(name)
    _write_history(memory, population)
    memory.condition[:count], memory.uncertain[:count] = bits.condition, bits.uncertain
    if memory.uses["paired"]:
        _write_genes(memory, population)
    else:
        _write_actions(memory, population)
        _write_anticipations(memory, population, bits, layout)


def _write_history(memory: Memory, population: Population) -> None:
    """A rule that comes without a rule_id takes its rule_no. Its parent is only named, and has no slot."""
    table, rules = population.rules, memory.rules[: len(population)]
    columns = {name: table[name] for name in HISTORY.names}
    columns["operator"] = pc.index_in(table["operator"], pa.array(OPERATORS))
    columns["rule_id"] = pc.coalesce(table["rule_id"], table["rule_no"])
    for name, values in columns.items():
        rules[name] = values.fill_null(NONE).to_numpy()
    rules["parent"] = NONE
    memory.state["births"] = rules["rule_id"].max(initial=NONE) + 1


def _write_genes(memory: Memory, population: Population) -> None:
    for name in ESTIMATES:
        memory.rules[name][: len(population)] = population.column(name)
    for slot, genotype in enumerate(population.rules["genotype"].to_pylist()):
        channels = genotype.replace(BINARY, "").split()
        memory.genes[slot] = [list(map(GENES.index, channel)) for channel in channels]


def _write_actions(memory: Memory, population: Population) -> None:
    rules = memory.rules[: len(population)]
    lengths, actions = population.lengths("actions"), population.flat("actions")
    starts = np.cumsum(lengths) - lengths
    _, positions = _items_of(lengths)
    rules["actions"] = np.add.reduceat((actions + 1) * memory.digit_value[positions], starts)
    rules["first_action"], rules["length"] = actions[starts], lengths


def _write_anticipations(memory: Memory, population: Population, bits: BitRules, layout: Layout) -> None:
    """Write the effects, the marks, and the perceptions that BEACS keeps with a rule."""
    count = len(population)
    memory.rules["outcome_count"][:count] = bits.outcome_total
    slots, outcomes = _items_of(bits.outcome_total)
    memory.outcomes[slots, outcomes], memory.outcome_counts[slots, outcomes] = bits.outcome, bits.count
    memory.probabilities[bits.chance_rule, bits.chance_bit] = bits.chance
    symbol_tables = {"mark": population.marks} | {name: state_symbols(population, name) for name in STATES}
    for name, table in symbol_tables.items():
        getattr(memory, name)[:count] = layout.pack(population.owners(table), layout.bits(table), count)
    memory.rules["marked"][:count] = memory.mark[:count].any(axis=1)


def living(memory: Memory) -> NDArray[np.uint32]:
    """The slots of the population, oldest first."""
    slots = memory.by_age[: memory.state["by_age_count"]]
    return np.asarray(slots[memory.rules["alive"][slots]])


def ancestors(memory: Memory) -> NDArray[np.intp]:
    """The slots of the deleted rules that living ones descend from, oldest first."""
    parent_of, is_alive = memory.rules["parent"], memory.rules["alive"]
    is_ancestor, generation = np.zeros(len(parent_of), bool), living(memory)
    while len(generation):
        parents = parent_of[generation]
        parents = parents[parents != NONE]
        generation = np.unique(parents[~(is_ancestor[parents] | is_alive[parents])])
        is_ancestor[generation] = True
    slots = np.flatnonzero(is_ancestor)
    return slots[np.argsort(memory.rules["rule_id"][slots])]


def diversity(memory: Memory, slots: NDArray[np.uint32]) -> float:
    """The mean entropy of a gene, in bits, among the fully specific rules of a niche."""
    specific = slots[memory.rules["specified"][slots] == len(memory.attribute_bits)]
    if not len(specific):
        return 0.0
    _, niche_of = np.unique(memory.condition[specific], axis=0, return_inverse=True)
    genes = memory.genes[specific].reshape(len(specific), -1)
    counts = np.zeros((niche_of.max() + 1, genes.shape[1], len(GENES)))  # [niche, gene, value]
    np.add.at(counts, (niche_of.reshape(-1, 1), np.arange(genes.shape[1]), genes), 1)
    shares = counts / counts.sum(axis=2, keepdims=True)
    logarithms = np.log2(shares, out=np.zeros_like(shares), where=shares > 0)
    return float(-(shares * logarithms).sum(axis=2).mean())


def read_rules(memory: Memory, layout: Layout, slots: NDArray[Any]) -> dict[str, pa.Table]:
    """The four tables of a Population, with the rules of these slots numbered from 0."""
    columns = {
        "rules": _rule_columns(memory, layout, slots),
        "conditions": _vector_columns(memory.condition[slots], layout),
        "marks": _vector_columns(memory.mark[slots], layout),
        "effects": _effect_columns(memory, layout, slots),
    }
    return {name: in_order(conforming(pa.table(columns[name]), schema)) for name, schema in SCHEMAS.items()}


def _symbol_columns(bits: NDArray[np.intp], layout: Layout) -> Columns:
    return {"attribute": layout.attribute_of[bits], "symbol": layout.symbol_of.take(bits)}


def _vector_columns(vectors: Vectors, layout: Layout) -> Columns:
    """A row for each symbol of each rule's vector."""
    rule_numbers, bits = unpack(vectors)
    return {"rule_no": rule_numbers, **_symbol_columns(bits, layout)}


def _effect_columns(memory: Memory, layout: Layout, slots: NDArray[Any]) -> Columns:
    """A row for each symbol of each outcome, which has a probability if it is in a distribution."""
    rule_numbers, outcomes = _items_of(memory.rules["outcome_count"][slots].astype(np.intp))
    vector_numbers, bits = unpack(memory.outcomes[slots[rule_numbers], outcomes])
    rule_numbers, outcomes = rule_numbers[vector_numbers], outcomes[vector_numbers]  # now one for each symbol
    symbol_slots = slots[rule_numbers]
    words = memory.uncertain[symbol_slots, bits // WORD_BITS]
    in_distribution = (words >> (bits % WORD_BITS).astype(np.uint64)) % 2 == 1
    probabilities = np.zeros(len(bits))
    probabilities[in_distribution] = memory.probabilities[symbol_slots[in_distribution], bits[in_distribution]]
    return {
        "rule_no": rule_numbers,
        "outcome": outcomes,
        **_symbol_columns(bits, layout),
        "probability": pa.array(probabilities, mask=~in_distribution),
    }


def _lists(lengths: NDArray[Any], values: NDArray[Any]) -> pa.Array:
    return pa.ListArray.from_arrays(np.append(0, np.cumsum(lengths)).astype(np.int32), values)


def _rule_columns(memory: Memory, layout: Layout, slots: NDArray[Any]) -> Columns:
    rules = memory.rules[slots]
    lengths, outcome_totals = rules["length"].astype(np.intp), rules["outcome_count"].astype(np.intp)
    action_rules, positions = _items_of(lengths)
    digits = rules["actions"][action_rules] // memory.digit_value[positions] % memory.digit_value[1]
    outcome_rules, outcomes = _items_of(outcome_totals)
    columns = {
        "rule_no": np.arange(len(slots)),
        "actions": _lists(lengths, digits - 1),
        "outcome_counts": _lists(outcome_totals, memory.outcome_counts[slots[outcome_rules], outcomes]),
        **{name: np.ascontiguousarray(rules[name]) for name in NEW_RULE},
        **{name: layout.decode(getattr(memory, name)[slots]) for name in STATES},
        **{name: pa.array(np.ascontiguousarray(rules[name]), mask=rules[name] == NONE) for name in HISTORY.names},
    }
    columns["operator"] = pa.array(OPERATORS).take(columns["operator"])
    if not memory.uses["behavioural_sequences"]:
        columns["t_bseq"] = np.zeros(len(slots), np.intp)
    if memory.uses["paired"]:
        columns["genotype"] = _genotype_texts(memory, slots)
        columns |= {name: np.ascontiguousarray(rules[name]) for name in ESTIMATES}
    return columns


def _genotype_texts(memory: Memory, slots: NDArray[Any]) -> list[str]:
    prefix = BINARY if memory.settings["encoding"] == ENCODINGS["binary"] else ""

    def text_of(channel: NDArray[np.int8]) -> str:
        return prefix + "".join(GENES[gene] for gene in channel)

    return [" ".join(map(text_of, channels)) for channels in memory.genes[slots]]
