"""The experiments, and the results of one."""

from alcs_db.experiments import ranking
from alcs_db.experiments.results import Results, grouped, unfinished_runs
from alcs_db.metrics.names import LEGEND
from alcs_db.service.pages.paging import Paging, Reply, whole
from alcs_db.store.local import LocalStore
from alcs_db.store.scripts import script


def listing(store: LocalStore) -> Reply:
    return whole(store.sql(script("pages/experiments")))


def experiment(store: LocalStore, name: str, paging: Paging) -> Reply:
    results = Results.of(store, name)
    runs_by_environment = {
        environment: list(dict.fromkeys(row["run"] for row in rows))
        for (environment,), rows in grouped(results.rows, "environment_variant").items()
    }
    return {
        "unfinished": unfinished_runs(store, name),
        "runs_by_environment": runs_by_environment,
        "summary": whole(results.by_learner()),
        "ranking": whole(ranking.overall(ranking.by_environment(results))),
        "ranked_by": ranking.EXPLANATION,
        "cells": paging.of(results.by_cell()),
        "legend": LEGEND,
    }
