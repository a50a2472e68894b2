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

NONE = -1  # no rule, no action, or no row
FULL = -2  # an entry point's answer when Python must grow the memory and call it again
PAUSED = -3  # the answer of `play` at the time `state.pause_at`, so that Python can see to limits and interrupts

# The phases, which say where in a trial a perception arrives. A trial is TRUNCATED by its time limit.
BEGIN, CONTINUE, TERMINATED, TRUNCATED = 0, 1, 2, 3

PAIRED, BINARY, SYMBOL = 0, 1, 2
ENCODINGS = {"paired": PAIRED, "binary": BINARY, "symbol": SYMBOL}  # of action genes

NO_BIAS, KNOWLEDGE_ARRAY, ACTION_DELAY, BOTH_BIASES = 0, 1, 2, 3
BIASES = {"none": NO_BIAS, "knowledge_array": KNOWLEDGE_ARRAY, "action_delay": ACTION_DELAY, "both": BOTH_BIASES}

# Each combination of these mechanisms is compiled by itself, and holds no code of the others.
MECHANISMS = ("bacs_sequences", "pep", "epe", "behavioural_sequences", "replay", "average_reward", "paired")
# These have little code, so they are settings instead, and an ablation of them needs no more compiling.
RUN_TIME_MECHANISMS = ("pai_detection", "double_rewards", "random_victim", "guarded_mutation")

ACTION_BUCKETS = 251  # the rows of `by_actions`. It is prime, so that sequences spread over them.
KEPT_MATCH_SETS = 512
ALLOWED_ROW = KEPT_MATCH_SETS  # one more row of `match_sets`, for those rules of a match set that a mask allows
HINT_BITS = 12  # of the hash that indexes `hints`
RULES_IN_BLOCK = 32  # the bits in one element of `demands`
_FIRST_CAPACITY = 1000  # rules. It is no power of two, so that the rows of `match_sets` fall in different cache sets.
_FIRST_PERCEPTIONS = 16  # in the lists of perceptions that grow


def _fields(kind: str, *names: str) -> list[tuple[str, str]]:
    return [(name, kind) for name in names]


# A rule's numbers. Those without a comment are the columns of a population that have the same names. The fields that
# scans of a match set read come first, so that they share a cache line. A whole record fills three lines.
RULE = np.dtype(
    [
        *_fields("f8", "quality", "reward", "reward_b"),
        ("actions", "i8"),  # as digits of one number: the first action is the lowest, and each is its number plus one
        *_fields("i8", "t_alp", "numerosity"),
        ("first_action", "i2"),
        ("length", "i2"),  # the number of its actions
        ("outcome_count", "i2"),  # the outcomes in its effect, which only BEACS raises above 1
        ("specified", "i2"),  # the symbols in its condition
        ("expects_change", "?"),
        ("marked", "?"),
        ("enhanced", "?"),  # whether it has several outcomes, or a distribution
        ("enhanceable", "?"),
        ("alive", "?"),  # whether it is in the population
        ("operator", "i1"),
        ("experience", "i8"),
        ("signature", "u8"),  # a bit for the hash of each outcome, which rules out most inclusions at a glance
        *_fields("f8", "immediate_reward", "t_av"),
        *_fields("i8", "t_ga", "t_bseq"),
        *_fields("f8", "advantage", "baseline", "noise"),
        ("age_rank", "i8"),  # its position in `by_age`
        ("parent", "i4"),  # the parent's slot
        ("holders", "i4"),  # what keeps its slot in use: itself until it is swept away, and each child that has a slot
        *_fields("i8", "second_parent_id", "parent_id", "rule_id", "born_trial", "born_step"),
    ],
    align=True,
)

# Settings without a comment are the learner's parameters. `transfer.write_settings` turns them into numbers.
SETTINGS = np.dtype(
    [
        *_fields("f8", "beta", "beta_rl", "gamma", "epsilon", "theta_i", "theta_r", "mu", "chi", "beta_pep"),
        *_fields("f8", "bias_chance", "initial_quality", "zeta"),
        *_fields("i8", "theta_exp", "theta_ga", "theta_as", "max_sequence", "theta_bseq", "u_max", "bias"),
        *_fields("i8", "initial_experience", "replays", "buffer_min", "rho_version"),
        *_fields("i8", "actions", "max_steps"),  # the environment's
        ("kept_match_sets", "i8"),  # how many rows of `match_sets` may be used
        *_fields("i8", "theta_outcomes", "max_action_set"),
        *_fields("?", "weigh_numerosity", "random_ties", "divide_negative"),
        ("random_rules", "?"),  # whether a random choice is among the matching rules as well as the actions
        ("generalise_parent", "?"),  # whether u_max is pyalcs's variant
        *_fields("?", "strict_subsumption", "ga_subsumption", "ga_before_alp"),
        ("alternating", "?"),  # whether `play` changes between exploring and exploiting after each trial
        ("starts_in_order", "?"),  # whether `play` starts its trials at one state after the other, as in a quiz
        ("other_epsilon", "f8"),  # the epsilon of the next trial, while they alternate
        *_fields("?", "consider_all", "do_ga", "bootstrap_truncated", "inherit_reward"),
        ("exploring", "?"),  # whether the trial under way learns rules, and not just their rewards
        *_fields("?", *RUN_TIME_MECHANISMS),
        ("majority", "?"),  # whether paired effectors' votes are resolved by majority
        ("masked", "?"),  # whether the environment has action masks
        *_fields("f8", "ga_rate", "mutations"),
        ("encoding", "i8"),
    ],
    align=True,
)

STATE = np.dtype(
    [
        ("random", "u8"),  # the whole state of the random generator
        ("time", "i8"),  # steps since the run began
        ("trials_before", "i8"),  # the trials before the one under way
        ("births", "i8"),  # rules that have ever been added, and so the next rule_id
        ("updates", "i8"),  # steps that were learned from in full, replays included
        # How much of each list is in use.
        *_fields("i8", "by_age_count", "free_count", "action_set_size", "newborn_count", "witness_count"),
        *_fields("i8", "aliased_count", "match_set_count", "allowed_count", "offered_count"),
        ("deleted_count", "i8"),  # deleted rules that are still in `by_age`
        ("lookups", "i8"),  # of match sets. It is the clock of `last_lookup`.
        ("most_outcomes", "i8"),  # that any rule has had
        # The slots of the rules that were chosen at p0 and one decision earlier, and the rows of their match sets.
        *_fields("i8", "chosen_rule", "previous_rule", "chosen_row", "previous_row"),
        # The decision under way: its actions as a rule has them, their number, and how many have been run.
        *_fields("i8", "actions", "length", "actions_run"),
        ("buffered_count", "i8"),  # decisions that have ever been put into the buffer
        ("replays_left", "i8"),  # replays that are still due after the last of them
        # For AACS2, of the last choice: whether it took the exploring branch, and whether it counts as greedy.
        *_fields("?", "explored", "greedy"),
        ("rho", "f8"),
        ("value_before", "f8"),  # the value of p0 when that choice was made
        ("visit_count", "i8"),  # the paired learner's distinct perceptions in this trial
        ("tested_visit", "i8"),  # the one of them at which a challenger may act
        # For `play`.
        ("model_state", "i8"),
        ("next_start", "i8"),  # the first state at which the next trial can start
        ("action", "i8"),  # the action to take next, or NONE between trials
        ("steps", "i8"),  # of the trial under way
        ("trials", "i8"),  # that are still to be played
        ("pause_at", "i8"),
        ("reward", "f8"),  # the total of the trial under way
    ],
    align=True,
)

# The room that a step needs: free slots, outcomes in a slot, and rows of two lists. `has_room` fills it in.
ROOM = np.dtype(_fields("i8", "slots", "outcomes", "aliased_perceptions", "visits"))

# Sums over some trials.
TOTALS = np.dtype([*_fields("i8", "trials", "steps"), *_fields("f8", "reward", "squared_steps", "squared_reward")])

# An entry of the replay buffer.
DECISION = np.dtype(
    [
        *_fields("i8", "actions", "length"),
        ("reward", "f8"),
        ("phase", "i8"),
        ("drawn_at", "i8"),  # `buffered_count` when it was last drawn, so that no step replays it twice
    ]
)

# A perception that the paired learner has met in this trial.
VISIT = np.dtype(
    [
        ("slot", "i8"),  # of the rule that acts there throughout the trial
        ("discounted_return", "f8"),  # since the first time there
        ("discount", "f8"),  # of the next reward
    ]
)

# One of the things that an action can do in a state of a model.
MOVE = np.dtype(
    [
        ("until", "f8"),  # the chance of this move, or of an earlier one of the same state and action
        ("next", "i8"),  # the state that it leads to
        ("reward", "f8"),
        ("taken", "i8"),  # how often exploring has taken it
        ("starts", "i8"),  # how often that was a trial's first step
        ("ends", "?"),  # whether it terminates the trial
    ],
    align=True,
)

_ARRAYS_BY_SLOT = (
    *("rules", "condition", "mark", "outcomes", "outcome_counts", "uncertain", "probabilities"),
    *("aliased_state", "pai_state", "genes", "vote_shares", "free"),
)
_LISTS_OF_RULES = ("by_age", "action_set", "newborn", "witnesses", "picked", "partners")


class Memory(Arrays):
    """One learner's data. Square brackets in a comment say what an array is indexed by, before any vector's words."""

    settings: Any  # a SETTINGS record
    state: Any  # a STATE record
    needed: Any  # a ROOM record

    # How symbols and actions are encoded.
    attribute_bits: Vector  # [attribute]: its field
    attribute_of: NDArray[np.uint32]  # [bit]: the attribute that it belongs to
    digit_value: NDArray[np.int64]  # [position in a sequence]: what its digit is worth in a rule's `actions`

    # The rules.
    rules: NDArray[Any]  # [slot]: a RULE record
    condition: Vector  # [slot]
    mark: Vector  # [slot]: every symbol of the perceptions at which the rule was wrong
    outcomes: Vector  # [slot, outcome]: its effect. Where that has a distribution, all of its symbols are set.
    outcome_counts: NDArray[np.int64]  # [slot, outcome]: how often it has come true
    uncertain: Vector  # [slot]: the fields of the attributes at which its effect has a distribution
    probabilities: NDArray[np.float64]  # [slot, bit]: of each symbol in those distributions
    aliased_state: Vector  # [slot]: the perception at which BEACS enhanced it, or no bit
    pai_state: Vector  # [slot]: the aliased perception that its sequence bridges, or no bit
    genes: NDArray[np.int8]  # [slot, channel, gene]: a paired-effector rule's votes for 1, from 0 to 2
    vote_shares: NDArray[np.float64]  # [slot, channel]: its phenotype, which is the share of votes for 1

    # Lists of slots. All but `free` have the oldest rule first, which is how that wins a tie.
    by_age: Slots  # the population, and the deleted rules that `sweep` has yet to take away
    free: Slots  # the slots that hold no rule
    action_set: Slots
    newborn: Slots  # the rules that this step's anticipatory learning will add when it is over
    witnesses: Slots  # the rules of A that give BEACS a sign, in this step, that p0 is aliased
    picked: Slots  # scratch, for a selection from another list
    partners: Slots  # scratch, for a second such selection
    by_actions: Slots  # [bucket]: the population by a hash of the actions, so that no search goes through it all
    by_actions_sizes: NDArray[np.int64]  # [bucket]

    # The match sets of the perceptions that were seen last. They are kept up to date as rules come and go.
    match_sets: Slots  # [row]
    match_sizes: NDArray[np.int64]  # [row]
    match_perceptions: Vector  # [row]: the perception that its rules match
    last_lookup: NDArray[np.int64]  # [row]: when it was last used
    hints: NDArray[np.int16]  # [hash of a perception]: the row that the perception probably has

    # The index of conditions, from which a new match set is formed. See `matching.py`.
    demands: NDArray[np.uint32]  # [bit, block of `by_age`]: which of the block's rules have that bit in their condition
    demanded: Vector  # the bits that any rule has had in its condition
    failing: NDArray[np.uint32]  # [block of `by_age`]: scratch, for the rules that do not match

    # Perceptions.
    p0: Vector
    p1: Vector
    change: Vector  # the symbols of p1 that p0 lacks, which is the effect that anticipates the step
    given_p0: Vector  # where a step began that the engine did not choose
    sequence_path: Vector  # [actions run]: the perceptions along the sequence under way
    aliased_perceptions: Vector  # [position]: those that BEACS has found to be aliased
    visited: Vector  # [visit]: those that the paired learner has met in this trial
    visits: NDArray[Any]  # [visit]: a VISIT record

    # More scratch.
    pai_scratch: Vector  # [action]: where it usually leads, and one more row for where it can lead
    u_max_scratch: Vector  # three sets of a condition's symbols
    per_action: NDArray[np.float64]  # [0 or 1, action]
    differing: NDArray[np.uint32]  # a list of attributes

    # The actions at p1.
    allowed: NDArray[np.int64]  # a list of those that can be taken
    is_allowed: NDArray[np.bool_]  # [action]
    offered: NDArray[np.int64]  # a guide's list. If it has any, one of them is drawn in place of the learner's choice.

    # The buffer of experience replay, which is a ring.
    buffer: NDArray[Any]  # [entry]: a DECISION record
    buffer_before: Vector  # [entry]: its p0
    buffer_after: Vector  # [entry]: its p1
    buffer_allowed: NDArray[np.bool_]  # [entry, action]: its `is_allowed`, if there are masks
    drawn_entries: NDArray[np.int64]  # the entries that are to be replayed, with the next one last

    # The environment, if it has a model.
    totals: NDArray[Any]  # two TOTALS records, of the trials that have exploited and of those that have explored
    state_perceptions: Vector  # [state]: what is seen there
    start_until: NDArray[np.float64]  # [state]: the chance that a trial starts there or at an earlier state
    first_move: NDArray[np.int64]  # [state, action]: where its moves begin in `moves`
    moves: NDArray[Any]  # MOVE records
    transitions: NDArray[np.int64]  # rows of a state, an action and the next state, on which knowledge is measured

    def __init__(
        self,
        mechanisms: Collection[str],
        layout: Layout,
        actions: int,
        longest_sequence: int,
        has_distributions: bool,
        genome: tuple[int, int],
    ) -> None:
        """A memory with no room for rules yet. `grow` makes that, and must be called before any compiled code."""

        def vectors(*shape: int) -> Vector:
            return np.zeros((*shape, layout.words), np.uint64)

        self.uses = record(np.dtype(_fields("?", *MECHANISMS)))
        for name in MECHANISMS:
            self.uses[name] = name in mechanisms
        self.settings, self.state, self.needed = record(SETTINGS), record(STATE), record(ROOM)
        self.state["action"] = self.state["chosen_rule"] = NONE
        self.state["most_outcomes"] = 1
        self.state["allowed_count"] = actions

        self.attribute_bits = layout.fields
        self.attribute_of = layout.attribute_of.astype(np.uint32)
        self.digit_value = (actions + 1) ** np.arange(longest_sequence + 1)

        channels, genes = genome
        self.rules = records(0, RULE)
        self.condition = self.mark = self.uncertain = self.aliased_state = self.pai_state = vectors(0)
        self.outcomes = vectors(0, 1)
        self.outcome_counts = np.zeros((0, 1), np.int64)
        self.probabilities = np.zeros((0, layout.size if has_distributions else 0))
        self.genes = np.zeros((0, channels, genes), np.int8)
        self.vote_shares = np.zeros((0, channels))

        for name in ("free", *_LISTS_OF_RULES):
            setattr(self, name, np.zeros(0, np.uint32))
        self.by_actions = np.zeros((ACTION_BUCKETS, 0), np.uint32)
        self.by_actions_sizes = np.zeros(ACTION_BUCKETS, np.int64)

        self.match_sets = np.zeros((ALLOWED_ROW + 1, 0), np.uint32)
        self.match_sizes = np.zeros(ALLOWED_ROW + 1, np.int64)
        self.match_perceptions = vectors(KEPT_MATCH_SETS)
        self.last_lookup = np.zeros(KEPT_MATCH_SETS, np.int64)
        self.hints = np.zeros(2**HINT_BITS, np.int16)

        self.demands = np.zeros((layout.size, 0), np.uint32)
        self.demanded = vectors()
        self.failing = np.zeros(0, np.uint32)

        self.p0, self.p1, self.change, self.given_p0 = vectors(), vectors(), vectors(), vectors()
        self.sequence_path = vectors(longest_sequence + 1)
        self.aliased_perceptions = vectors(_FIRST_PERCEPTIONS)
        self.visited, self.visits = vectors(_FIRST_PERCEPTIONS), records(_FIRST_PERCEPTIONS, VISIT)

        self.pai_scratch, self.u_max_scratch = vectors(actions + 1), vectors(3)
        self.per_action = np.zeros((2, actions))
        self.differing = np.zeros(layout.attributes, np.uint32)

        self.allowed, self.is_allowed = np.arange(actions), np.ones(actions, bool)
        self.offered = np.zeros(actions, np.int64)

        self.buffer, self.buffer_before, self.buffer_after = records(0, DECISION), vectors(0), vectors(0)
        self.buffer_allowed = np.zeros((0, 0), bool)
        self.drawn_entries = np.zeros(0, np.int64)

        self.totals = records(2, TOTALS)
        self.state_perceptions, self.start_until = vectors(0), np.zeros(0)
        self.first_move, self.moves = np.zeros((0, actions), np.int64), records(0, MOVE)
        self.transitions = np.zeros((0, 3), np.int64)

    def publish(self) -> None:
        super().publish()
        # Python writes these two at every step, and copying bytes is quicker than assigning to an array.
        self.bytes_of = {"p1": self.p1.data.cast("B"), "given_p0": self.given_p0.data.cast("B")}

    def resize(self, name: str, *shape: int) -> None:
        """Enlarge the leading dimensions of an array."""
        old = getattr(self, name)
        new = np.zeros((*shape, *old.shape[len(shape) :]), old.dtype)
        new[tuple(map(slice, old.shape))] = old
        setattr(self, name, new)

    def grow(self, slots: int = 0, outcomes: int = 0, aliased_perceptions: int = 0) -> None:
        """Make the room that the engine has asked for in `needed`, and at least the room that is asked for here."""
        needed = self.needed
        slots = max(slots, int(needed["slots"]))
        if self.state["free_count"] < slots:
            self._add_slots(slots)
        if len(self.by_age) - self.state["by_age_count"] < slots:
            self._lengthen_lists(slots)
        outcomes = max(outcomes, int(needed["outcomes"]))
        if self.outcome_counts.shape[1] < outcomes:
            self.resize("outcomes", len(self.rules), outcomes)
            self.resize("outcome_counts", len(self.rules), outcomes)
        needed_rows = {
            "aliased_perceptions": max(aliased_perceptions, int(needed["aliased_perceptions"])),
            "visits": int(needed["visits"]),
            "visited": int(needed["visits"]),
        }
        for name, rows in needed_rows.items():
            if len(getattr(self, name)) < rows:
                self.resize(name, 2 * rows)
        self.publish()

    def _add_slots(self, fewest: int) -> None:
        old_capacity, free_count = len(self.rules), int(self.state["free_count"])
        capacity = max(_FIRST_CAPACITY, 2 * old_capacity, old_capacity + fewest)
        for name in _ARRAYS_BY_SLOT:
            self.resize(name, capacity)
        new_slots = np.arange(old_capacity, capacity)[::-1]  # slots are taken from the end, so the lowest goes first
        self.free[free_count : free_count + len(new_slots)] = new_slots
        self.state["free_count"] += len(new_slots)

    def _lengthen_lists(self, fewest: int) -> None:
        """The lists grow apart from the slots, since an ancestor has a slot but is in no list."""
        capacity = max(_FIRST_CAPACITY, 2 * len(self.by_age), len(self.by_age) + fewest)
        for name in _LISTS_OF_RULES:
            self.resize(name, capacity)
        for name, sizes in (("by_actions", self.by_actions_sizes), ("match_sets", self.match_sizes)):
            # Only the part in use is copied, since a page of memory that is never written costs nothing.
            rows_in_use = np.flatnonzero(sizes).max(initial=0) + 1
            setattr(self, name, getattr(self, name)[:rows_in_use, : sizes.max()])
            self.resize(name, len(sizes), capacity)
        self.resize("failing", capacity // RULES_IN_BLOCK + 1)
        self.resize("demands", len(self.demands), len(self.failing))

    def lay_out(self, layout: Layout, new_bit_of: NDArray[Any]) -> None:
        """Move every vector's bits to another layout. `new_bit_of` is NONE for an old bit that was spare.

        The entry point `lay_out_again` must follow, to renew what is derived from the bits.
        """
        uncertain_slots, uncertain_bits = unpack(self.uncertain)
        uncertain_attributes = self.attribute_of[uncertain_bits]
        for name, array in self.arrays().items():
            holds_fields = name in ("attribute_bits", "uncertain")  # those have spare bits set too
            if array.dtype == np.uint64 and not holds_fields:
                setattr(self, name, _with_bits_moved(array, new_bit_of, layout.words))
        self.attribute_bits = layout.fields
        self.attribute_of = layout.attribute_of.astype(np.uint32)
        self.uncertain = np.zeros((len(self.rules), layout.words), np.uint64)
        np.bitwise_or.at(self.uncertain, uncertain_slots, layout.fields[uncertain_attributes])
        self.demands = np.zeros((layout.size, len(self.failing)), np.uint32)
        if self.probabilities.shape[1]:
            old_probabilities, in_use = self.probabilities, new_bit_of != NONE
            self.probabilities = np.zeros((len(self.rules), layout.size))
            self.probabilities[:, new_bit_of[in_use]] = old_probabilities[:, in_use]
        self.publish()


def _with_bits_moved(array: Vector, new_bit_of: NDArray[Any], words: int) -> Vector:
    vectors = array.reshape(-1, array.shape[-1])
    not_empty = np.flatnonzero(vectors.any(axis=1))
    rows, bits = unpack(vectors[not_empty])
    return pack(not_empty[rows], new_bit_of[bits], len(vectors), words).reshape(*array.shape[:-1], words)
