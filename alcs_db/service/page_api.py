"""The routes behind the page."""

from collections.abc import Callable
from typing import Annotated, Any

from fastapi import APIRouter, Body, Depends, Query, Response

from alcs_db.service import pages, store_jobs
from alcs_db.service.compaction_options import Options
from alcs_db.service.context import WRITES, Context, Served, Upload
from alcs_db.service.pages.paging import Paging, Reply, RuleQuery
from alcs_db.service.policy_download import Download
from alcs_db.service.worker import Opener, held_store, store_for_play

router = APIRouter(prefix="/api", tags=["page"])
Paged = Annotated[Paging, Depends()]
Filtered = Annotated[RuleQuery, Depends()]
CompactionOptions = Annotated[Options, Depends()]
Count = Annotated[int, Query(ge=0, lt=2**31)]


def _view(served: Context, job: Callable[..., Reply], *arguments: Any, opener: Opener = held_store) -> Response:
    """Have a worker run a view's job within the server's limits."""
    return served.run_within_limits(store_jobs.page_view, job, *arguments, opener=opener)


@router.get("/store")
def store(served: Served) -> Response:
    """The store's name and limits, and its views with their columns."""
    return _view(served, pages.runs.overview, served.settings.model_dump(exclude={"host", "port", "token"}))


@router.get("/runs")
def runs(
    served: Served,
    paging: Paged,
    learner: str | None = None,
    environment: str | None = None,
    experiment: str | None = None,
    tag: str | None = None,
) -> Response:
    """A page of runs, newest first, and the values that they can be filtered by."""
    filters = {"learner": learner, "environment": environment, "experiment": experiment, "tags": tag or ()}
    return _view(served, pages.runs.listing, paging, filters)


@router.get("/run")
def run(name: str, served: Served) -> Response:
    """A run's record and its populations."""
    return _view(served, pages.runs.run, name)


@router.post("/curves")
def curves(
    runs: Annotated[list[str], Body()],
    served: Served,
    by: Annotated[str, Body()] = "trials",
    averaged: Annotated[bool, Body()] = False,
) -> Response:
    """The learning curves of runs or groups; if `averaged`, over those that differ only in their seed."""
    return _view(served, pages.curves.curves, runs, by, averaged)


@router.get("/experiments")
def experiments(served: Served) -> Response:
    """Each experiment, with its learners and environments."""
    return _view(served, pages.experiments.listing)


@router.get("/experiment")
def experiment(name: str, served: Served, paging: Paged) -> Response:
    """An experiment's means, by learner and by environment, and its ranking."""
    return _view(served, pages.experiments.experiment, name, paging)


@router.get("/about")
def about(reference: str, served: Served) -> Response:
    """A population's figures, the key to its symbols, and its maze."""
    return _view(served, pages.population.about, reference)


@router.get("/population")
def population(
    reference: str, served: Served, query: Filtered, reliable: bool = False, at: str | None = None
) -> Response:
    """A page of rules. With `at`, a perception or a cell, those that match there."""
    return _view(served, pages.population.listing, reference, query, reliable, at)


@router.get("/prediction")
def prediction(reference: str, served: Served, at: str | None = None, example: Count = 0) -> Response:
    """The choice and the expected outcomes `at` a perception or a cell; or else at an `example` that occurs."""
    return _view(served, pages.prediction.prediction, reference, at, example)


@router.get("/rule")
def rule(
    reference: str, number: Count, served: Served, where: Count = 0, absorbed: Count = 0, descent: Count = 0
) -> Response:
    """One rule, with its verdicts and its history. The last three are where the pages of its tables begin."""
    return _view(served, pages.rule.rule, reference, number, {"where": where, "absorbed": absorbed, "descent": descent})


@router.get("/worth")
def worth(reference: str, number: Count, served: Served) -> Response:
    """What a policy loses without one of its rules."""
    return _view(served, pages.rule.worth, reference, number, opener=store_for_play)


@router.get("/trial")
def trial(reference: str, served: Served, seed: Count = 0, start: str | None = None) -> Response:
    """One trial with the rules frozen, as `alcs trace` plays it."""
    return _view(served, pages.trial.trial, reference, seed, start, opener=store_for_play)


@router.get("/policies")
def policies(reference: str, served: Served) -> Response:
    """Policies of rising length, each with its play and its JSON form. Nothing is stored."""
    return _view(served, pages.policies.policies, reference, opener=store_for_play)


@router.post("/policy-file")
def policy_file(download: Download, served: Served) -> Response:
    """The `text` of a policy in one of the forms that `alcs export` writes."""
    return _view(served, pages.policies.policy_file, download)


@router.post("/policies", dependencies=WRITES)
def store_policy(reference: str, label: str, content: Upload, served: Served) -> dict[str, int]:
    """Store the body, one of those policies in the JSON form, beside the rules that it was made from."""
    record = served.run_within_limits(pages.policies.uploaded_policy, reference, label, content, opener=store_for_play)
    return {"added": served.store.write([record], create=False)}


@router.get("/removals")
def removals(
    reference: str,
    served: Served,
    query: Filtered,
    options: CompactionOptions,
    reason: str | None = None,
    preview: bool = False,
) -> Response:
    """What a stored compaction removed; or, with `preview`, what compacting this population would remove."""
    return _view(served, pages.compaction.removals, reference, query, options if preview else None, reason)


@router.get("/effect")
def effect(reference: str, served: Served, options: CompactionOptions, preview: bool = False) -> Response:
    """Knowledge and play before and after that compaction."""
    return _view(served, pages.compaction.effect, reference, options if preview else None, opener=store_for_play)


@router.post("/figures", dependencies=WRITES)
def store_figures(reference: str, served: Served) -> dict[str, int]:
    """Measure a stored compaction as its preview did, and keep the figures with it."""
    record = served.run_within_limits(pages.compaction.figures_record, reference, opener=store_for_play)
    return {"added": served.store.write([record], create=False)}


@router.get("/offers")
def offers(served: Served, typed: str = "", beside: str = "") -> Response:
    """Some populations whose names hold what is `typed`, and that can be compared with the one `beside`."""
    return _view(served, pages.comparison.offers, typed, beside)


@router.get("/compare")
def comparison(
    a: str,
    b: str,
    served: Served,
    query: Filtered,
    relation: str | None = None,
    policy: Count = 0,
    transitions: Count = 0,
) -> Response:
    """Two populations side by side. `policy` and `transitions` are where the pages of those differences begin."""
    offsets = {"policy": policy, "transitions": transitions}
    return _view(served, pages.comparison.comparison, a, b, query, relation, offsets)
