"""An experiment's report: one HTML page, with each table and figure as files too."""

import base64
import re
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import jinja2
from matplotlib.figure import Figure

from alcs_db.analysis.runs.curves import TITLES, TRIALS
from alcs_db.errors import ConflictError, naming
from alcs_db.experiments import figures, ranking
from alcs_db.experiments.published import Agreement
from alcs_db.experiments.results import Results, grouped
from alcs_db.experiments.targets import SOURCES, beside_targets
from alcs_db.formats.outputs import check_replaceable
from alcs_db.formats.row_files import write_rows
from alcs_db.metrics.names import LEGEND, PLAYED
from alcs_db.plots.drawing import save_figure, styled
from alcs_db.rows import Rows
from alcs_db.scratch import scratch_folder_in
from alcs_db.store.base import Store, on_store
from alcs_db.store.records import FINAL

_PAGE = "index.html"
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


def _knowledge_note(results: Results) -> str:
    compacted = [row for row in results.rows if row["label"] != FINAL and row["knowledge"] is not None]
    counts = [
        f"{sum(row['same_knowledge'] for row in rows):,} of {len(rows):,} runs ({label})"
        for (label,), rows in grouped(compacted, "label").items()
    ]
    return f" Knowledge is identical before and after compaction in {', '.join(counts)}." if counts else ""


def _curve_sections(store: Store, results: Results) -> Iterator[Section]:
    replays = any(row["parameters"].get("replays") for row in results.rows)
    curves = ["accuracy"] * results.has("accuracy") + ["steps"] * (not results.has("accuracy") or results.has("steps"))
    by_reward = "reward" in results.play and not results.has("accuracy")
    curves += [
        *["reward"] * by_reward,
        "exploit_steps",
        *["exploit_reward"] * by_reward,
        "rho",
        "greedy_steps",
        "diversity",
    ]
    curves += ["knowledge"] * (replays or any(row["schedule"].summary() for row in results.rows))
    for metric, by in [
        *((metric, TRIALS) for metric in curves),
        *[("knowledge", "steps"), ("knowledge", "updates")] * replays,
    ]:
        text = "Lines are means over the seeds, and bands their 95% confidence intervals."
        text += " These trials explore." * (metric in ("steps", "reward"))
        text += " A dotted line marks a new phase." * (
            by == TRIALS and any(row["schedule"].phases for row in results.rows)
        )
        text += " Replay makes several updates for each step." * (by == "updates")
        name, when = (metric, "while learning") if by == TRIALS else (f"{metric}_by_{by}", f"by {by}")
        figure = figures.learning_curves(store, results, metric, by)
        yield Section(f"learning_{name}", f"{TITLES[metric]}, {when}", text, figure)


def _sections(store: Store, results: Results) -> Iterator[Section]:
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
    if ranked := ranking.by_environment(results):
        text = f"{ranking.EXPLANATION} Clearly behind means that Welch's test against the best gives p_holm below 0.05."
        yield Section("ranking", "Which settings do best?", text, ranking.overall(ranked))
        text = "margin is half the width of the mean's 95% confidence interval. Equal settings share their ranks."
        rows = Rows.of([{key: value for key, value in row.items() if key != "best"} for row in ranked])
        yield Section("ranking_by_environment", "The ranking in each environment", text, rows, folded=len(rows) > 30)
    if any(row["label"] != FINAL and not row["method"] for row in results.rows):
        text = f"The size of each policy, beside the rules that it was made from. {_BARS}"
        yield Section("rules", TITLES["rules"], text, figures.by_environment(results, "rules"))
    for metric, meaning in _MEANINGS.items():
        if results.has(metric) and (metric in results.play or metric not in PLAYED):
            yield Section(metric, TITLES[metric], f"{meaning} {_BARS}", figures.by_environment(results, metric))
    yield from _curve_sections(store, results)

    tests = results.tests()
    text = (
        "A paired two-sided t-test of each compaction or policy against its own original, over the seeds. "
        "There is none where no run changed. p_holm corrects for all tests of one population and metric."
    )
    if len(tests):
        changed = Rows.of(sorted((row for row in tests if row["p"] < 0.05), key=lambda row: row["p_holm"]))
        survive = sum(row["p_holm"] < 0.05 for row in changed)
        text += f" Of {len(tests):,} tests, {len(changed)} have p below 0.05, and {survive} do after correction."
    yield Section("changes", "Does compaction change behaviour?", text, changed if len(tests) else None)
    yield Section("tests", "Every test of a compaction", "", tests, folded=True)
    text = "Welch's t-test on play before compaction. p_holm corrects for all tests of one metric."
    yield Section("learner_tests", "Do the learners differ?", text, results.learner_tests(), folded=True)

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
    yield Section("cells", "Every learner and environment", "Means and standard deviations.", results.by_cell(), True)


def _written(section: Section, folder: Path) -> dict[str, object]:
    """Write a section's files, and give what the page shows of it."""
    content, stem = section.content, folder / section.name
    if isinstance(content, Rows):
        write_rows(content, stem.with_suffix(".csv"))
        write_rows(content, stem.with_suffix(".tex"))
        return {"lines": content.texts(), "numeric": content.numeric, "files": ("csv", "tex")}
    assert content is not None
    for suffix in (".svg", ".pdf"):
        save_figure(content, stem.with_suffix(suffix))
    return {"image": base64.b64encode(stem.with_suffix(".svg").read_bytes()).decode(), "files": ("svg", "pdf")}


def _move_in(draft: Path, folder: Path) -> None:
    """All files or none. Each may replace only one that an earlier report in this folder links to."""
    page, names = folder / _PAGE, sorted(path.name for path in draft.iterdir() if path.name != _PAGE)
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
        store: Holds the runs.
        experiment: Its name.
        folder: Takes the page, and each table and figure as files too.
    """
    results, folder = Results.of(store, experiment), Path(folder).expanduser()
    with naming(folder):
        folder.mkdir(parents=True, exist_ok=True)
    with naming(folder), styled(), scratch_folder_in(folder) as draft:
        shown = [
            {"section": section} | (_written(section, draft) if section.content else {})
            for section in _sections(store, results)
            if section.content or (section.name == "changes" and section.content is not None)
        ]
        source = files("alcs_db.experiments").joinpath("report.html").read_text(encoding="utf-8")
        page = jinja2.Template(source, autoescape=True, trim_blocks=True).render(
            name=experiment,
            runs=len(results.distinct("run")),
            unfinished=sum(status != "finished" for status in store.runs(experiment=experiment)["status"]),
            learners=results.distinct("variant"),
            environments=len(results.distinct("place")),
            parts=shown,
        )
        (draft / _PAGE).write_text(page, encoding="utf-8")
        _move_in(draft, folder)
    return folder / _PAGE
