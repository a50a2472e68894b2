"""Everything the engine knows, as NumPy arrays that Python allocates and grows."""

from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from alcs_db.learners.engine.compiler.arrays import Arrays, record, records
from alcs_db.rules.bits import Layout, pack, unpack

Vector = NDArray[np.uint64]
Slots = NDArray[np.uint32]

WORD_BITS = 64

NONE = -1  # no rule, or no action
FULL = -2  # an entry point's answer when Python must grow the memory and call again
PAUSED = -3  # the answer of `play` at `state.pause_at`, so that Python can look at the clock
BEGIN, CONTINUE, END, TRUNCATED = 0, 1, 2, 3  # where in a trial a perception arrives; the last is at a time limit

PAIRED, BINARY, SYMBOL = 0, 1, 2
ENCODINGS = {"paired": PAIRED, "binary": BINARY, "symbol": SYMBOL}  # of action genes

NO_BIAS, KNOWLEDGE_ARRAY, ACTION_DELAY, BOTH_BIASES = 0, 1, 2, 3
BIASES = {"none": NO_BIAS, "knowledge_array": KNOWLEDGE_ARRAY, "action_delay": ACTION_DELAY, "both": BOTH_BIASES}

# Each set of these is compiled by itself. The small ones are settings, so that an ablation needs no more compiling.
MECHANISMS = ("bacs_sequences", "pep", "epe", "behavioural_sequences", "replay", "average_reward", "paired")
RUN_TIME_MECHANISMS = ("pai_detection", "double_rewards", "random_victim", "guarded_mutation")

ACTION_BUCKETS = 251
KEPT_MATCH_SETS = 512
ALLOWED_ROW = KEPT_MATCH_SETS  # one more row of `matching`, for the rules of a match set that an action mask allows
HINT_BITS = 12
RULES_IN_BLOCK = 32  # of the index of conditions
_FIRST_CAPACITY = 1000  # not a power of two, so that the rows of `matching` fall in different cache sets

# The fields that scans of a match set read come first, to share a cache line. Together they fill three.
RULE = np.dtype(
    [
        ("quality", "f8"),
        ("reward", "f8"),
        ("reward_b", "f8"),
        ("actions", "i8"),  # the sequence as digits, first action lowest, each plus one
        ("t_alp", "i8"),
        ("numerosity", "i8"),
        ("first_action", "i2"),
        ("length", "i2"),  # of the sequence
        ("outcome_count", "i2"),
        ("specified", "i2"),  # in the condition
        ("expects_change", "?"),
        ("marked", "?"),
        ("enhanced", "?"),
        ("enhanceable", "?"),
        ("alive", "?"),
        ("operator", "i1"),
        ("experience", "i8"),
        ("signature", "u8"),  # a bit per outcome's hash; rules out most inclusions at a glance
        ("immediate_reward", "f8"),
        ("t_av", "f8"),
        ("t_ga", "i8"),
        ("t_bseq", "i8"),
        *((name, "f8") for name in ("advantage", "baseline", "noise")),
        ("age_rank", "i8"),  # its place in `by_age`
        ("parent", "i4"),  # its slot
        ("holders", "i4"),  # of the slot: the rule itself until it is swept away, and each child that has a slot
        *((name, "i8") for name in ("second_parent_id", "parent_id", "rule_id", "born_trial", "born_step")),
    ],
    align=True,
)

SETTINGS = np.dtype(
    [
        *((name, "f8") for name in ("beta", "beta_rl", "gamma", "epsilon", "theta_i", "theta_r")),
        *((name, "f8") for name in ("mu", "chi", "beta_pep", "bias_chance", "initial_quality", "zeta")),
        *((name, "i8") for name in ("theta_exp", "theta_ga", "theta_as", "max_sequence", "theta_bseq")),
        *((name, "i8") for name in ("u_max", "bias", "initial_experience", "replays", "buffer_min", "rho_version")),
        *((name, "i8") for name in ("actions", "max_steps", "kept_match_sets", "theta_outcomes", "max_action_set")),
        *((name, "?") for name in ("weigh_numerosity", "random_ties", "divide_negative", "random_rules")),
        *((name, "?") for name in ("generalise_parent", "strict_subsumption", "ga_subsumption", "ga_before_alp")),
        # Trials of a model can take turns to explore, and can start at its states in order.
        ("alternating", "?"),
        ("starts_in_order", "?"),
        ("other_epsilon", "f8"),
        *((name, "?") for name in ("consider_all", "do_ga", "bootstrap_truncated", "inherit_reward", "exploring")),
        *((name, "?") for name in (*RUN_TIME_MECHANISMS, "majority", "masked")),
        *((name, "f8") for name in ("ga_rate", "mutations")),
        ("encoding", "i8"),
    ],
    align=True,
)

STATE = np.dtype(
    [
        ("random", "u8"),
        ("time", "i8"),
        ("trials_before", "i8"),  # how many came before this one
        ("births", "i8"),  # and so the next rule_id
        ("updates", "i8"),  # steps that were learned from in full, replays included
        # How much of each list is in use.
        *(
            (name, "i8")
            for name in (
                "by_age_count",
                "free_count",
                "action_set_size",
                "newborn_count",
                "witness_count",
                "aliased_count",
            )
        ),
        *((name, "i8") for name in ("match_set_count", "allowed_count", "offered_count")),
        ("deleted_count", "i8"),  # deleted rules still in `by_age`
        ("lookups", "i8"),
        ("most_outcomes", "i8"),
        # The rule chosen at p0 and the one a decision earlier, with their match lists.
        *((name, "i8") for name in ("chosen_rule", "previous_rule", "chosen_row", "previous_row")),
        # The actions under way, and how many of them have been run.
        *((name, "i8") for name in ("actions", "length", "actions_run")),
        # The decisions that were ever put into the buffer, and the replays still due after the last.
        *((name, "i8") for name in ("buffered_count", "replays_left")),
        # For AACS2: whether the last choice took the exploring branch, and what `note_decision` found.
        *((name, "?") for name in ("explored", "greedy")),
        *((name, "f8") for name in ("rho", "value_before")),
        # The paired learner's perceptions in this trial, and which of them tests a challenger.
        *((name, "i8") for name in ("visit_count", "tested_visit")),
        # The trial under way in a model.
        *((name, "i8") for name in ("model_state", "next_start", "action", "steps", "trials", "pause_at")),
        ("reward", "f8"),
    ],
    align=True,
)

ROOM = np.dtype([(name, "i8") for name in ("slots", "outcomes", "aliased_perceptions", "visits")])  # see `has_room`
TOTALS = np.dtype(
    [("trials", "i8"), ("steps", "i8"), ("reward", "f8"), ("squared_steps", "f8"), ("squared_reward", "f8")]
)
DECISION = np.dtype([("actions", "i8"), ("length", "i8"), ("reward", "f8"), ("phase", "i8"), ("drawn_at", "i8")])
VISIT = np.dtype([("slot", "i8"), ("outcome", "f8"), ("discount", "f8")])
MOVE = np.dtype(
    [
        ("until", "f8"),
        ("next", "i8"),
        ("reward", "f8"),
        ("taken", "i8"),  # while exploring
        ("starts", "i8"),  # of those, as a trial's first step
        ("ends", "?"),
    ],
    align=True,
)


class Memory(Arrays):
    settings: Any  # a SETTINGS record
    state: Any  # a STATE record
    needed: Any  # a ROOM record

    # The layout of bit vectors.
    attribute_bits: Vector  # [attribute]: all of its bits
    attribute_of: NDArray[np.uint32]  # [bit]
    digit_value: NDArray[np.int64]  # [position in a sequence]: the value of its digit

    # Rules, by slot.
    rules: NDArray[Any]
    condition: Vector
    mark: Vector
    outcomes: Vector  # [slot, outcome]
    outcome_counts: NDArray[np.int64]  # [slot, outcome]
    uncertain: Vector  # every bit of each attribute that is a distribution
    probabilities: NDArray[np.float64]  # [slot, bit]
    aliased_state: Vector  # empty when there is none
    pai_state: Vector
    genes: NDArray[np.int8]  # [slot, channel, gene]
    vote_shares: NDArray[np.float64]  # [slot, channel]

    # Lists of slots. All but `free` are in order of age, which is how the oldest rule wins a tie.
    by_age: Slots
    free: Slots
    action_set: Slots
    newborn: Slots  # made by this step's anticipatory learning
    witnesses: Slots
    picked: Slots  # scratch
    partners: Slots  # scratch
    by_actions: Slots  # [hash of the actions]: so that no search goes through the whole population
    by_actions_sizes: NDArray[np.int64]
    match_sets: Slots  # [match list]: kept up to date for the perceptions seen last
    match_sizes: NDArray[np.int64]
    match_perceptions: Vector  # [match list]: its perception
    last_lookup: NDArray[np.int64]
    hints: NDArray[np.int16]  # [hash of a perception]: the match list that it probably has

    # The index of conditions.
    demands: NDArray[np.uint32]  # [bit, block of places in `by_age`]
    demanded: Vector  # the bits that any rule has had in its condition
    failing: NDArray[np.uint32]  # scratch, [block]

    # Perceptions.
    p0: Vector
    p1: Vector
    change: Vector  # p1 & ~p0
    given_p0: Vector  # where a step that the engine did not choose began
    sequence_path: Vector  # [step of the sequence under way]
    aliased_perceptions: Vector  # those that BEACS found aliased
    visited: Vector  # [visit]: those that the paired learner has met in this trial
    visits: NDArray[Any]  # [visit]: the rule held there, and the return since
    pai_scratch: Vector  # [action], and one more
    u_max_scratch: Vector  # scratch, for u_max
    per_action: NDArray[np.float64]  # scratch
    differing: NDArray[np.uint32]  # scratch, for attributes

    # The actions that can be taken at p1.
    allowed: NDArray[np.int64]
    is_allowed: NDArray[np.bool_]  # [action]
    offered: NDArray[np.int64]  # by a guide. If there are any, one is drawn in place of the learner's choice.

    # The buffer of experience replay, which is a ring.
    buffer: NDArray[Any]
    buffer_before: Vector
    buffer_after: Vector
    buffer_allowed: NDArray[np.bool_]  # [entry, action], where there are masks
    drawn_entries: NDArray[np.int64]  # the entries to replay, the next one last

    # The environment, where it has a model.
    totals: NDArray[Any]  # of the trials that are over: [exploiting, exploring]
    state_perceptions: Vector  # [state]
    start_until: NDArray[np.float64]  # [state]: cumulative chance of starting there
    first_move: NDArray[np.int64]  # [state, action]
    moves: NDArray[Any]
    transitions: NDArray[np.int64]  # rows of (state, action, next state)

    def __init__(
        self,
        mechanisms: Collection[str],
        layout: Layout,
        actions: int,
        longest: int,
        distributions: bool,
        genome: tuple[int, int],
    ) -> None:
        def vectors(*shape: int) -> Vector:
            return np.zeros((*shape, layout.words), np.uint64)

        self.settings, self.state = record(SETTINGS), record(STATE)
        self.needed, self.uses = record(ROOM), record(np.dtype([(name, "?") for name in MECHANISMS]))
        self.state["action"], self.state["chosen_rule"], self.state["most_outcomes"] = NONE, NONE, 1
        for name in MECHANISMS:
            self.uses[name] = name in mechanisms
        self.attribute_bits, self.attribute_of = layout.fields, layout.attribute_of.astype(np.uint32)
        self.digit_value = (actions + 1) ** np.arange(longest + 1)
        self.rules = records(0, RULE)
        self.condition = self.mark = self.uncertain = self.aliased_state = self.pai_state = vectors(0)
        self.outcomes, self.outcome_counts = vectors(0, 1), np.zeros((0, 1), np.int64)
        self.probabilities = np.zeros((0, layout.size if distributions else 0))
        self.genes, self.vote_shares = np.zeros((0, *genome), np.int8), np.zeros((0, genome[0]))
        self.visited, self.visits = vectors(16), records(16, VISIT)
        self.by_age = self.free = self.action_set = np.zeros(0, np.uint32)
        self.newborn = self.witnesses = self.picked = self.partners = np.zeros(0, np.uint32)
        self.by_actions, self.by_actions_sizes = (
            np.zeros((ACTION_BUCKETS, 0), np.uint32),
            np.zeros(ACTION_BUCKETS, np.int64),
        )
        self.match_sets, self.match_perceptions = (
            np.zeros((KEPT_MATCH_SETS + 1, 0), np.uint32),
            vectors(KEPT_MATCH_SETS),
        )
        self.match_sizes, self.last_lookup = (
            np.zeros(KEPT_MATCH_SETS + 1, np.int64),
            np.zeros(KEPT_MATCH_SETS, np.int64),
        )
        self.hints, self.demanded, self.u_max_scratch = np.zeros(2**HINT_BITS, np.int16), vectors(), vectors(3)
        self.demands, self.failing = np.zeros((layout.size, 0), np.uint32), np.zeros(0, np.uint32)
        self.buffer, self.buffer_before, self.buffer_after = records(0, DECISION), vectors(0), vectors(0)
        self.buffer_allowed, self.drawn_entries, self.totals = (
            np.zeros((0, 0), bool),
            np.zeros(0, np.int64),
            records(2, TOTALS),
        )
        self.p0, self.p1, self.change, self.given_p0 = vectors(), vectors(), vectors(), vectors()
        self.sequence_path, self.aliased_perceptions, self.pai_scratch = (
            vectors(longest + 1),
            vectors(8),
            vectors(actions + 1),
        )
        self.per_action, self.differing = np.zeros((2, actions)), np.zeros(layout.attributes, np.uint32)
        self.allowed, self.is_allowed, self.state["allowed_count"] = np.arange(actions), np.ones(actions, bool), actions
        self.offered = np.zeros(actions, np.int64)
        self.state_perceptions, self.start_until, self.moves = vectors(0), np.zeros(0), records(0, MOVE)
        self.first_move, self.transitions = np.zeros((0, actions), np.int64), np.zeros((0, 3), np.int64)

    def publish(self) -> None:
        super().publish()
        self.bytes_of = {"p1": self.p1.data.cast("B"), "given_p0": self.given_p0.data.cast("B")}  # quicker to write to

    def resize(self, name: str, *shape: int) -> None:
        """Enlarge the leading dimensions of an array."""
        old = getattr(self, name)
        new = np.zeros((*shape, *old.shape[len(shape) :]), old.dtype)
        new[tuple(map(slice, old.shape))] = old
        setattr(self, name, new)

    def grow(self, **more: int) -> None:
        """Make the room that is `needed`, or `more` of it."""
        slots, outcomes, remembered, visits = (more.get(name, int(self.needed[name])) for name in ROOM.names or ())
        old, free = len(self.rules), int(self.state["free_count"])
        if free < slots:
            capacity = max(_FIRST_CAPACITY, 2 * old, old + slots)
            per_slot = ("rules", "condition", "mark", "outcomes", "outcome_counts", "uncertain", "probabilities")
            for name in (*per_slot, "aliased_state", "pai_state", "genes", "vote_shares", "free"):
                self.resize(name, capacity)
            self.free[free : free + capacity - old] = np.arange(capacity - 1, old - 1, -1)
            self.state["free_count"] += capacity - old
        if len(self.by_age) - self.state["by_age_count"] < slots:  # ancestors have slots, but are in no list
            capacity = max(_FIRST_CAPACITY, 2 * len(self.by_age), len(self.by_age) + slots)
            for name in ("by_age", "action_set", "newborn", "witnesses", "picked", "partners"):
                self.resize(name, capacity)
            for name, sizes in (("by_actions", self.by_actions_sizes), ("match_sets", self.match_sizes)):
                in_use = getattr(self, name)[: np.flatnonzero(sizes).max(initial=0) + 1, : sizes.max()]
                setattr(self, name, in_use)  # pages never written cost nothing
                self.resize(name, len(sizes), capacity)
            self.resize("failing", capacity // RULES_IN_BLOCK + 1)
            self.resize("demands", len(self.demands), len(self.failing))
        if self.outcome_counts.shape[1] < outcomes:
            for name in ("outcomes", "outcome_counts"):
                self.resize(name, len(self.rules), outcomes)
        for name, rows in (("aliased_perceptions", remembered), ("visits", visits), ("visited", visits)):
            if len(getattr(self, name)) < rows:
                self.resize(name, 2 * rows)
        self.publish()

    def lay_out(self, layout: Layout, moved: NDArray[Any]) -> None:
        """Change to another layout, in which each bit has `moved` to a new place."""
        drawn, bits = unpack(self.uncertain)
        attributes = self.attribute_of[bits]
        for name, old in self.arrays().items():
            if old.dtype == np.uint64 and name not in ("attribute_bits", "uncertain"):
                flat = old.reshape(-1, old.shape[-1])
                used = np.flatnonzero(flat.any(axis=1))
                rows, bits = unpack(flat[used])
                new = pack(used[rows], moved[bits], len(flat), layout.words)
                setattr(self, name, new.reshape(*old.shape[:-1], layout.words))
        self.attribute_bits, self.attribute_of = layout.fields, layout.attribute_of.astype(np.uint32)
        self.uncertain = np.zeros((len(self.rules), layout.words), np.uint64)
        np.bitwise_or.at(self.uncertain, drawn, layout.fields[attributes])
        self.demands = np.zeros((layout.size, len(self.failing)), np.uint32)  # `lay_out_again` fills it
        if self.probabilities.shape[1]:
            old, self.probabilities = self.probabilities, np.zeros((len(self.rules), layout.size))
            self.probabilities[:, moved[moved >= 0]] = old[:, moved >= 0]
        self.publish()
