"""What a policy's record says of how it was chosen, and of what it lacks."""

from pydantic import BaseModel, ValidationError

from alcs_db.analysis.words.vocabulary import words_for
from alcs_db.phrasing import listing
from alcs_db.rules.decision_list import POLICY
from alcs_db.rules.population import Population

_PLANNED_OVER = {"steps": "the steps that training met", "play": "steps that were played for it"}


class PolicyRecord(BaseModel):
    model: str | None = None
    teacher: str | None = None
    chosen_by: str | None = None
    play_trials: int = 0
    ignored: list[int] = []  # the attributes that it leaves out
    lacks: str | None = None
    used_held_out: bool = False
    no_estimate: str | None = None


def policy_record_of(policy: Population) -> PolicyRecord:
    """The policy's record. It is empty if an imported policy has something else where the record belongs."""
    try:
        return PolicyRecord.model_validate(policy.parameters.get(POLICY))
    except ValidationError:
        return PolicyRecord()


def _method(record: PolicyRecord) -> str:
    trials = f"{record.play_trials:,} trials of play"
    if record.chosen_by == "imitation":
        return f"It follows {record.teacher}."
    if record.chosen_by == "play":
        cause = "no rewards are on record" if record.model == "rules" else "the learned model misleads"
        return f"It was chosen in {trials}, since {cause}."
    if record.chosen_by == "model":
        basis = _PLANNED_OVER.get(str(record.model), "the rules' predictions")
        check = f", and checked in {trials}" if record.play_trials else ""
        return f"It was planned over {basis}{check}."
    return "How it was chosen is not on record."


def how_it_was_chosen(policy: Population) -> str:
    """A sentence or two on how a policy was chosen, and on what it leaves out."""
    record = policy_record_of(policy)
    ignored = [name for attribute, name in enumerate(words_for(policy).attribute_names) if attribute in record.ignored]
    if not ignored:
        return _method(record)
    return f"{_method(record)} It leaves out what nothing shows to matter: {listing(ignored)}."
