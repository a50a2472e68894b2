"""Moving rules and models into the engine's memory, and rules out of it."""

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
from alcs_db.learners.engine.memory import BIASES, ENCODINGS, KEPT_MATCH_SETS, MOVE, NONE, SETTINGS, Memory
from alcs_db.rules.bits import BitRules, Layout, Vectors, expand, state_symbols, unpack
from alcs_db.rules.genotypes import BINARY, GENES
from alcs_db.rules.history import OPERATORS
from alcs_db.rules.limits import MAX_COUNT
from alcs_db.rules.population import Population
from alcs_db.rules.rule_tables import ESTIMATES, HISTORY, NEW_RULE, SCHEMAS, STATES, conforming, in_order
from alcs_db.rules.transitions import Perception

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
    memory.moves = records(len(model.moves), MOVE)
    memory.moves["until"] = model.move_until
    for name in ("next", "reward", "ends"):
        memory.moves[name] = model.moves[name]
    memory.first_move, memory.start_until, memory.state_perceptions = (
        model.first_move,
        model.start_until,
        layout.encode(model.seen),
    )
    _, a_state_of = np.unique(model.perception_of, return_index=True)
    memory.transitions = model.transitions.triples.astype(np.int64, order="C")
    memory.transitions[:, ::2] = a_state_of[memory.transitions[:, ::2]]


def first_bits_of(memory: Memory) -> NDArray[np.intp]:
    """For each attribute, the bit of its first symbol."""
    return np.searchsorted(memory.attribute_of, np.arange(len(memory.attribute_bits)))


def take_moves(memory: Memory, model: Model, experience: Experience) -> None:
    """Move the counts that compiled play has kept into the record."""
    if not len(taken := np.flatnonzero(memory.moves["taken"])):
        return
    seen = list(
        map(tuple, (unpack(memory.state_perceptions)[1].reshape(len(model.seen), -1) - first_bits_of(memory)).tolist())
    )
    moves, counts, starts = model.moves[taken], memory.moves["taken"][taken], memory.moves["starts"][taken]
    columns = (moves["state"], moves["action"], moves["next"], moves["reward"], moves["ends"] * counts, starts, counts)
    for state, action, following, *figures in zip(*(column.tolist() for column in columns), strict=True):
        experience.add((seen[state], action, seen[following]), *figures)
    memory.moves["taken"] = memory.moves["starts"] = 0


def _write_history(memory: Memory, population: Population) -> None:
    """Rules that come without an identity go by their numbers."""
    given, rules = population.rules, memory.rules[: len(population)]
    columns = {name: given[name] for name in HISTORY.names}
    columns["operator"] = pc.index_in(given["operator"], pa.array(OPERATORS))
    columns["rule_id"] = pc.coalesce(given["rule_id"], given["rule_no"])
    for name, values in columns.items():
        rules[name] = values.fill_null(NONE).to_numpy()
    rules["parent"], memory.state["births"] = NONE, rules["rule_id"].max(initial=NONE) + 1


def _read_history(rules: NDArray[Any]) -> dict[str, pa.Array]:
    columns = {name: pa.array(np.ascontiguousarray(rules[name]), mask=rules[name] == NONE) for name in HISTORY.names}
    return columns | {"operator": pa.array(OPERATORS).take(columns["operator"])}


def write_rules(memory: Memory, population: Population, layout: Layout) -> None:
    """Fill the first slots of an empty memory."""
    count, bits = len(population), BitRules.of(population, layout)
    memory.grow(slots=count, outcomes=bits.outcome_total.max(initial=1))
    memory.state["free_count"] -= count
    rules, lengths, actions = memory.rules[:count], population.lengths("actions"), population.flat("actions")
    for name in NEW_RULE:
        rules[name] = population.column(name)
    _write_history(memory, population)
    memory.condition[:count], memory.uncertain[:count] = bits.condition, bits.uncertain
    if population.paired:
        for name in ESTIMATES:
            rules[name] = population.column(name)
        texts = [genotype.text.replace(BINARY, "").split() for genotype in population.genotypes()]
        memory.genes[:count] = [[list(map(GENES.index, channel)) for channel in channels] for channels in texts]
        return
    starts = np.cumsum(lengths) - lengths
    _, position = expand(np.zeros(count, np.intp), lengths)
    rules["actions"] = np.add.reduceat((actions + 1) * memory.digit_value[position], starts)
    rules["first_action"], rules["length"], rules["outcome_count"] = actions[starts], lengths, bits.outcome_total
    owner, outcome = expand(np.zeros(count, np.intp), bits.outcome_total)
    memory.outcomes[owner, outcome], memory.outcome_counts[owner, outcome] = bits.outcome, bits.count
    memory.probabilities[bits.chance_rule, bits.chance_bit] = bits.chance
    for name, part in {"mark": population.marks, **{s: state_symbols(population, s) for s in STATES}}.items():
        getattr(memory, name)[:count] = layout.pack(population.owners(part), layout.bits(part), count)
    rules["marked"] = memory.mark[:count].any(axis=1)


def living(memory: Memory) -> NDArray[np.uint32]:
    """The slots of the population, oldest first."""
    slots = memory.by_age[: memory.state["by_age_count"]]
    return np.asarray(slots[memory.rules["alive"][slots]])


def ancestors(memory: Memory) -> NDArray[np.intp]:
    """The slots of the deleted rules that living ones descend from."""
    parent, alive = memory.rules["parent"], memory.rules["alive"]
    found, line = np.zeros(len(parent), bool), living(memory)
    while len(line := parent[line]):
        line = line[line != NONE]
        line = np.unique(line[~(found[line] | alive[line])])
        found[line] = True
    slots = np.flatnonzero(found)
    return slots[np.argsort(memory.rules["rule_id"][slots])]


def diversity(memory: Memory, slots: NDArray[np.uint32]) -> float:
    """The mean entropy of a gene, in bits, among the fully specific rules of a niche."""
    anchors = slots[memory.rules["specified"][slots] == len(memory.attribute_bits)]
    if not len(anchors):
        return 0.0
    _, niche = np.unique(memory.condition[anchors], axis=0, return_inverse=True)
    genes = memory.genes[anchors].reshape(len(anchors), -1)
    counts = np.zeros((niche.max() + 1, genes.shape[1], len(GENES)))
    np.add.at(counts, (niche.reshape(-1, 1), np.arange(genes.shape[1]), genes), 1)
    shares = counts / counts.sum(axis=2, keepdims=True)
    return float(-(shares * np.log2(np.maximum(shares, 1e-300))).sum(axis=2).mean())


def _lists(lengths: NDArray[Any], values: NDArray[Any]) -> pa.Array:
    return pa.ListArray.from_arrays(np.append(0, np.cumsum(lengths)).astype(np.int32), values)


def read_rules(memory: Memory, layout: Layout, slots: NDArray[Any]) -> dict[str, pa.Table]:
    """The four tables of a Population."""
    rules, zeros = memory.rules[slots], np.zeros(len(slots), np.intp)
    lengths, totals = rules["length"].astype(np.intp), rules["outcome_count"].astype(np.intp)

    def placed(vectors: Vectors) -> tuple[NDArray[np.intp], NDArray[np.intp], dict[str, Any]]:
        rows, bits = unpack(vectors)
        return rows, bits, {"attribute": layout.attribute_of[bits], "symbol": layout.symbol_of.take(bits)}

    columns: dict[str, dict[str, Any]] = {}
    for name, vectors in (("conditions", memory.condition), ("marks", memory.mark)):
        rows, _, symbols = placed(vectors[slots])
        columns[name] = {"rule_no": rows, **symbols}

    owner, outcome = expand(zeros, totals)
    rows, bits, symbols = placed(memory.outcomes[slots[owner], outcome])
    holders = slots[owner[rows]]
    drawn = (memory.uncertain[holders, bits // 64] >> (bits % 64).astype(np.uint64)) % 2 == 1
    chances = np.zeros(len(rows))
    chances[drawn] = memory.probabilities[holders[drawn], bits[drawn]]
    probability = pa.array(chances, mask=~drawn)
    columns["effects"] = {"rule_no": owner[rows], "outcome": outcome[rows], **symbols, "probability": probability}

    actor, position = expand(zeros, lengths)
    columns["rules"] = {
        "rule_no": np.arange(len(slots)),
        "actions": _lists(lengths, rules["actions"][actor] // memory.digit_value[position] % memory.digit_value[1] - 1),
        "outcome_counts": _lists(totals, memory.outcome_counts[slots[owner], outcome]),
        **{name: np.ascontiguousarray(rules[name]) for name in NEW_RULE},
        **{name: layout.decode(getattr(memory, name)[slots]) for name in STATES},
        **_read_history(rules),
    }
    if not memory.uses["behavioural_sequences"]:
        columns["rules"]["t_bseq"] = zeros
    if memory.uses["paired"]:
        lead = BINARY * bool(memory.settings["encoding"] == ENCODINGS["binary"])
        texts = [
            " ".join(lead + "".join(GENES[g] for g in channel) for channel in rule) for rule in memory.genes[slots]
        ]
        columns["rules"] |= {"genotype": texts, **{name: np.ascontiguousarray(rules[name]) for name in ESTIMATES}}
    return {name: in_order(conforming(pa.table(columns[name]), schema)) for name, schema in SCHEMAS.items()}
