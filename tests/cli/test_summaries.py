"""What `alcs --help` lists, and the tables that follow training and evaluation."""

import pytest
import typer
from alcs_db.cli.main import COMMANDS_BY_JOB, app

pytestmark = pytest.mark.usefixtures("brief_play")


def headers(result):
    return [line.split() for line in result.out.splitlines() if line.startswith("population")]


def test_help_lists_each_command_once_under_its_job(cli):
    listed = [name for names in COMMANDS_BY_JOB.values() for name in names]
    assert sorted(listed) == sorted(typer.main.get_command(app).commands)
    text = cli("--help").out
    in_order = [text.index(word) for job, names in COMMANDS_BY_JOB.items() for word in (job, f"│ {names[0]} ")]
    assert in_order == sorted(in_order)


def test_a_maze_gets_the_papers_measures_and_no_paragraph_about_them(cli):
    trained = cli("train", "acs2", "Maze4", "--trials", 200, "--seed", 1, "--compact")
    [columns] = headers(trained)
    assert {"knowledge", "specificity", "ep_error", "steps", "frozen_steps"} <= set(columns)
    assert "CRACS paper" not in trained.err


def test_elsewhere_reward_leads_and_blank_columns_are_left_out(cli):
    trained = cli("train", "acs2", "Blackjack-v1", "--trials", 50, "--seed", 1)
    assert headers(trained) == [["population", "rules", "frozen_reward", "random_reward", "frozen_steps"]]
    as_json = cli("train", "acs2", "Blackjack-v1", "--trials", 50, "--seed", 1, "--format", "json")
    assert {"knowledge", "specificity", "steps", "random_steps_error"} <= as_json.rows[0].keys()


def test_a_long_name_shortens_the_summary_and_wraps_the_evaluation(cli):
    name = "a-run-with-a-name-that-takes-half-of-the-line"
    trained = cli("train", "acs2", "Maze4", "--trials", 200, "--seed", 1, "--name", name)
    evaluated = cli("evaluate", name, "--trials", 10)
    assert max(map(len, (trained.out + evaluated.out).splitlines())) <= 100
    assert len(headers(trained)) == 1
    every = cli("evaluate", name, "--trials", 10, "--format", "json").rows[0]
    means = {metric for metric in every if not metric.endswith(("steps_error", "reward_error", "_trials"))}
    assert {column for columns in headers(evaluated) for column in columns} == means
