"""The experiments, and the results of one."""

from alcs_db.experiments import ranking
from alcs_db.experiments.results import Results, grouped
from alcs_db.metrics.names import LEGEND
from alcs_db.service.pages.paging import Paging, Reply, whole
from alcs_db.store.local import LocalStore

_EXPERIMENTS = """
    SELECT
        experiment, count(*) AS runs, count(*) FILTER (status = 'finished') AS finished,
        list_sort(list_distinct(list(learner))) AS learners,
        list_sort(list_distinct(list(environment))) AS environments
    FROM runs WHERE experiment NOTNULL GROUP BY experiment ORDER BY max(run_id) DESC
"""


def listing(store: LocalStore) -> Reply:
    return whole(store.sql(_EXPERIMENTS))


def experiment(store: LocalStore, name: str, paging: Paging) -> Reply:
    results = Results.of(store, name)
    places = {
        place: list(dict.fromkeys(row["run"] for row in rows))
        for (place,), rows in grouped(results.rows, "place").items()
    }
    return {
        "unfinished": sum(status != "finished" for status in store.runs(experiment=name)["status"]),
        "places": places,
        "summary": whole(results.by_learner()),
        "ranking": whole(ranking.overall(ranking.by_environment(results))),
        "ranked_by": ranking.EXPLANATION,
        "cells": paging.of(results.by_cell()),
        "legend": LEGEND,
    }
