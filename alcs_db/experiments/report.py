"""An experiment's report: one HTML page, with each table and figure as files too."""

import base64
import re
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import jinja2
from matplotlib.figure import Figure

from alcs_db.analysis.runs.curves import AXES, TITLES, TRIALS, RecordedCurves
from alcs_db.errors import ConflictError, naming
from alcs_db.experiments import figures, ranking
from alcs_db.experiments.published import Agreement
from alcs_db.experiments.ranking import SIGNIFICANCE
from alcs_db.experiments.results import Results, grouped, unfinished_runs
from alcs_db.experiments.targets import SOURCES, beside_targets
from alcs_db.formats.outputs import check_replaceable
from alcs_db.formats.row_files import write_rows
from alcs_db.metrics.names import LEGEND, PLAYED
from alcs_db.paths import user_path
from alcs_db.plots.drawing import save_figure, styled
from alcs_db.rows import Rows
from alcs_db.scratch import scratch_folder_in
from alcs_db.store.base import Store, on_store
from alcs_db.store.records import FINAL

_PAGE = "index.html"
_MOST_ROWS_UNFOLDED = 30
_BARS = "Marks are means over the seeds, and bars their 95% confidence intervals."
_MEANINGS = {
    "compression": "The share of rules that compaction removes.",
    "generalisation": "How far compaction lowers the specificity of the reliable rules.",
    "steps": "The mean length of a greedy trial as the CRACS paper measures it, while rewards go on being learned.",
    "frozen_steps": "The same for the rules exactly as stored, which is what someone who is handed them gets.",
    "knowledge": "The share of the environment's transitions that a reliable rule anticipates.",
    "accuracy": "The share of a log's held-out steps whose next perception is the one that the rules find likeliest.",
    "ep_error": "The distance between the predicted and the true probabilities of the next perception.",
    "reward": "The mean total reward of a greedy trial, while rewards go on being learned.",
    "frozen_reward": "The same for the rules exactly as stored.",
    "unmet": "The share of a policy's decisions that are at perceptions which training never met.",
}


@dataclass(frozen=True)
class Section:
    name: str  # of its files
    title: str
    text: str
    content: Rows | Figure | None
    folded: bool = False
    shown_if_empty: bool = False


def _knowledge_note(results: Results) -> str:
    compacted = [row for row in results.rows if row["label"] != FINAL and row["knowledge"] is not None]
    counts = [
        f"{sum(row['same_knowledge'] for row in rows):,} of {len(rows):,} runs ({label})"
        for (label,), rows in grouped(compacted, "label").items()
    ]
    return f" Knowledge is identical before and after compaction in {', '.join(counts)}." if counts else ""


def _curves_to_show(results: Results) -> list[tuple[str, str]]:
    """Each metric with its axis. A curve that no run recorded drops out later."""
    is_of_logs = results.has("accuracy")
    is_by_reward = "reward" in results.play and not is_of_logs
    has_replay = any(row["parameters"].get("replays") for row in results.rows)
    is_shown = {
        "accuracy": is_of_logs,
        "steps": not is_of_logs or results.has("steps"),
        "reward": is_by_reward,
        "exploit_steps": True,
        "exploit_reward": is_by_reward,
        "rho": True,
        "greedy_steps": True,
        "diversity": True,
        "knowledge": has_replay or any(row["schedule"].summary() for row in results.rows),
    }
    curves = [(metric, TRIALS) for metric, shown in is_shown.items() if shown]
    if has_replay:
        curves += [("knowledge", "steps"), ("knowledge", "updates")]
    return curves


def _curve_sections(store: Store, results: Results) -> Iterator[Section]:
    has_phases = any(row["schedule"].phases for row in results.rows)
    for metric, by in _curves_to_show(results):
        text = "Lines are means over the seeds, and bands their 95% confidence intervals."
        if metric in ("steps", "reward"):
            text += " These trials explore."
        if by == TRIALS and has_phases:
            text += " A dotted line marks a new phase."
        if by == "updates":
            text += " Replay makes several updates for each step."
        # One metric is read at a time, since all the curves of a large experiment could fill the memory.
        recorded = RecordedCurves(store, results.distinct("run"), [metric, AXES[by]])
        figure = figures.learning_curves(recorded, results, metric, by)
        if by == TRIALS:
            yield Section(f"learning_{metric}", f"{TITLES[metric]}, while learning", text, figure)
        else:
            yield Section(f"learning_{metric}_by_{by}", f"{TITLES[metric]}, by {by}", text, figure)


def _summary_sections(store: Store, results: Results) -> Iterator[Section]:
    text = f"Means over the environments. The population final is the one before compaction. {LEGEND}"
    if any(row["frozen_steps"] is None and row["steps"] is not None for row in results.rows):
        text += " Some runs have no frozen figures yet; running the experiment again measures them."
    yield Section("summary", "Summary", text + _knowledge_note(results), results.by_learner())
    for name, rows in beside_targets(store, results).items():
        text = (
            f"The published figures are from {SOURCES[name]}. Ours are means over the runs that follow their protocol. "
            f"{sum(rows['agrees'])} of {len(rows)} agree within their tolerance."
        )
        yield Section(f"published_{name.replace('-', '_')}", "Beside the published figures", text, rows)


def _ranking_sections(results: Results) -> Iterator[Section]:
    if not (ranked := ranking.by_environment(results)):
        return
    text = f"Clearly behind means that Welch's test against the best gives p_holm below {SIGNIFICANCE}."
    yield Section("ranking", "Which settings do best?", f"{ranking.EXPLANATION} {text}", ranking.overall(ranked))
    text = "margin is half the width of the mean's 95% confidence interval. Equal settings share their ranks."
    rows = Rows.of([{key: value for key, value in row.items() if key != "best"} for row in ranked])
    is_long = len(rows) > _MOST_ROWS_UNFOLDED
    yield Section("ranking_by_environment", "The ranking in each environment", text, rows, folded=is_long)


def _metric_sections(results: Results) -> Iterator[Section]:
    if any(row["label"] != FINAL and not row["method"] for row in results.rows):
        text = f"The size of each policy, beside the rules that it was made from. {_BARS}"
        yield Section("rules", TITLES["rules"], text, figures.by_environment(results, "rules"))
    for metric, meaning in _MEANINGS.items():
        if results.has(metric) and (metric in results.play or metric not in PLAYED):
            yield Section(metric, TITLES[metric], f"{meaning} {_BARS}", figures.by_environment(results, metric))


def _test_sections(results: Results) -> Iterator[Section]:
    tests = results.tests()
    if len(tests):
        changed = sorted((row for row in tests if row["p"] < SIGNIFICANCE), key=lambda row: row["p_holm"])
        surviving = sum(row["p_holm"] < SIGNIFICANCE for row in changed)
        text = (
            "A paired two-sided t-test of each compaction or policy against its own original, over the seeds. "
            "There is none where no run changed. p_holm corrects for all tests of one population and metric. "
            f"Of {len(tests):,} tests, {len(changed)} have p below {SIGNIFICANCE}, and {surviving} do after correction."
        )
        yield Section("changes", "Does compaction change behaviour?", text, Rows.of(changed), shown_if_empty=True)
    yield Section("tests", "Every test of a compaction", "", tests, folded=True)
    text = "Welch's t-test on play before compaction. p_holm corrects for all tests of one metric."
    yield Section("learner_tests", "Do the learners differ?", text, results.learner_tests(), folded=True)


def _cracs_sections(results: Results) -> Iterator[Section]:
    agreement = Agreement.of(results)
    if agreement.cells:
        text = (
            "The published figures are means over 30 runs by Orhand, Collet, Parrend and Jeannin-Girardon (CRACS, "
            "GECCO 2023 Companion). As-published compaction is their algorithm; the default keeps more BEACS rules, "
            "since it lets no filtered rule subsume. Their BACS and BEACS step counts miss one step when a trial "
            "ends inside a sequence."
        )
        yield Section("agreement", "Beside the published results", text, figures.against_published(agreement))
        yield Section("published", "Published and ours, by learner", "Means over the mazes.", agreement.by_learner())
        yield Section("published_by_maze", "Published and ours, by maze", "", Rows.of(agreement.cells), folded=True)


def _sections(store: Store, results: Results) -> Iterator[Section]:
    yield from _summary_sections(store, results)
    yield from _ranking_sections(results)
    yield from _metric_sections(results)
    yield from _curve_sections(store, results)
    yield from _test_sections(results)
    yield from _cracs_sections(results)
    text = "Means and standard deviations."
    yield Section("cells", "Every learner and environment", text, results.by_cell(), folded=True)


def _written(section: Section, folder: Path) -> dict[str, object]:
    """Write a section's files, and give what the page shows of it."""
    content = section.content
    stem = folder / section.name
    if isinstance(content, Rows):
        write_rows(content, stem.with_suffix(".csv"))
        write_rows(content, stem.with_suffix(".tex"))
        return {"lines": content.texts(), "numeric": content.numeric, "files": ("csv", "tex")}
    assert content is not None
    for suffix in (".svg", ".pdf"):
        save_figure(content, stem.with_suffix(suffix))
    return {"image": base64.b64encode(stem.with_suffix(".svg").read_bytes()).decode(), "files": ("svg", "pdf")}


def _move_in(draft: Path, folder: Path) -> None:
    """Move all of a draft's files into the folder, or none. They may replace only an earlier report's files."""
    page = folder / _PAGE
    names = sorted(path.name for path in draft.iterdir() if path.name != _PAGE)
    check_replaceable(page, draft / _PAGE)
    earlier = re.findall(r'<a href="([\w.]+)">', page.read_text("utf-8", "replace")) if page.exists() else []
    for name in names:
        if (folder / name).exists() and name not in earlier:
            raise ConflictError(f"{name} is no part of a report, so nothing was written. Choose another folder.")
        check_replaceable(folder / name, draft / name, vouched_for=True)
    for name in (_PAGE, *names):
        (draft / name).replace(folder / name)


@on_store
def write_report(store: Store, experiment: str, folder: str | Path) -> Path:
    """Write index.html, which needs no other file, and give its path.

    Args:
        store: The store that holds the runs.
        experiment: The name of the experiment.
        folder: The folder for the page, and for each table and figure as files too.
    """
    results = Results.of(store, experiment)
    folder = user_path(folder)
    with naming(folder):
        folder.mkdir(parents=True, exist_ok=True)
    with naming(folder), styled(), scratch_folder_in(folder) as draft:
        shown = [
            {"section": section} | (_written(section, draft) if section.content else {})
            for section in _sections(store, results)
            if section.content or section.shown_if_empty
        ]
        source = files("alcs_db.experiments").joinpath("report.html").read_text(encoding="utf-8")
        page = jinja2.Template(source, autoescape=True, trim_blocks=True).render(
            name=experiment,
            runs=len(results.distinct("run")),
            unfinished=unfinished_runs(store, experiment),
            learners=results.distinct("variant"),
            environments=len(results.distinct("environment_variant")),
            parts=shown,
        )
        (draft / _PAGE).write_text(page, encoding="utf-8")
        _move_in(draft, folder)
    return folder / _PAGE
