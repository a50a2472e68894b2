"""Learning from recorded steps."""

import codecs
import gzip
import random
import re
from dataclasses import replace
from pathlib import Path

import pandas
import polars
import pytest
from floor_logs import MOVES, as_dictionaries, as_tuples, digest, interleaved, saved, walked, with_steps
from samples import interrupt_at, rules_of

import alcs_db as alcs
from alcs_db.environments.logs import sizes
from alcs_db.environments.logs.from_log import from_log
from alcs_db.environments.options import EnvironmentOptions
from alcs_db.errors import InputError
from alcs_db.rules.environment_spec import EnvironmentSpec
from alcs_db.rules.matching import MatchSets


def is_held_out(frame):
    return (frame.episode + 1) * (1 + 5**0.5) / 2 % 1 < 0.2


def learned(source, **options):
    """The rules after one pass over a log."""
    environment = alcs.environment(source, **options)
    agent = alcs.Agent("acs2", environment, seed=1, parameters={"consider_all": False})
    agent.explore(len(environment.dynamics.log.trials))
    return rules_of(agent.population())


@pytest.mark.engine
@pytest.mark.parametrize("learner", ["acs2", "pepacs", "beacs"])
def test_a_log_teaches_what_its_steps_do_one_by_one(store, learner):
    frame, fixed = walked(slip=0.2), {"consider_all": False}
    alcs.train(store, learner, frame, name="run", passes=2, seed=1, parameters=fixed)
    environment = alcs.outline("floor", {"x": range(3), "y": range(3)}, list(MOVES))
    agent = alcs.Agent(learner, environment, seed=1, parameters=fixed)
    for row in 2 * list(frame[~is_held_out(frame)].itertuples()):
        action = list(MOVES).index(row.action)
        agent.learn((row.x, row.y), action, row.reward, (row.next_x, row.next_y), row.terminated, row.truncated)
    assert rules_of(store.population("run")) == rules_of(agent.population())


@pytest.mark.parametrize("learner", ["acs2", "pepacs", "beacs"])
def test_figures_are_those_of_the_episodes_held_out(store, cli, learner):
    frame = walked(200, slip=0.3)
    frame.to_csv("steps.csv")
    [row] = cli("train", learner, "steps.csv", "--name", "run", "--seed", 1, "--format", "json").rows
    held = frame[is_held_out(frame)]
    population = alcs.from_document(alcs.to_document(store.population("run")))  # the rules alone, without the record
    right = 0
    for (x, y), steps in held.groupby(["x", "y"]):
        predicted = list(alcs.predict(population, [int(x), int(y)]).outcomes)
        for step in steps.itertuples():
            outcomes = [outcome for outcome in predicted if outcome["name"] == step.action and outcome["next"]]
            likeliest = max(outcomes, key=lambda outcome: outcome["probability"])
            right += likeliest["next"] == f"{step.next_x}{step.next_y}"
    assert row["accuracy"] == pytest.approx(100 * right / len(held))
    assert (row["knowledge"] > 80) == (learner != "acs2")
    totals = "SELECT (SELECT sum(count) FROM transitions) AS learned, (SELECT sum(count) FROM held_out) AS held"
    assert store.sql(totals)[0] == {"learned": len(frame) - len(held), "held": len(held)}


def test_the_result_needs_no_file(store, cli):
    walked().to_parquet("steps.parquet")
    assert cli("train", "acs2", "steps.parquet", "--passes", 8, "--name", "run", "--seed", 1).code == 0
    Path("steps.parquet").unlink()
    alcs.compact(store, "run", method="cover")
    alcs.archive(store, "run", "run.alcs")
    alcs.import_files(other := alcs.open_store("other.duckdb"), "run.alcs")
    assert (
        alcs.evaluate(other, ["run", "run:cover"]).arrow.select(["knowledge", "accuracy"]).to_pylist()
        == [{"knowledge": 100, "accuracy": 100}] * 2
    )
    way = cli("plan", "run:cover", "x=0,y=0", "y=2", "--format", "json").rows
    assert [step["name"] for step in way] == ["north", "north"]
    assert cli("predict", "run", "x=0").refused("lacks y")
    assert cli("train", "acs2", "--from", "run").refused("not stored")


def as_excel_would(frame):
    text = f"My steps;;\n\n{frame.to_csv(sep=';', decimal=',', index=False)};;;\n\n"
    return saved(codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode())


FORMS = {
    "csv": lambda frame: saved(frame.to_csv()),
    "excel": as_excel_would,
    "headers": lambda frame: saved(
        frame[frame.columns[::-1]].rename(columns=lambda name: name.replace("_", " ").title()).to_csv(sep="\t"),
        "steps.tsv",
    ),
    "suffixes": lambda frame: saved(
        frame.rename(columns={"next_x": "x_next", "next_y": "nextY"}).to_csv().replace(",", ", ")
    ),
    "floats": lambda frame: saved(
        frame.astype({"x": float, "next_y": float, "terminated": int, "truncated": float}).to_csv()
    ),
    "joined": lambda frame: saved(
        gzip.compress((frame[:50].to_csv() + "\n" + frame[50:].to_csv()).encode()), "steps.csv.gz"
    ),
    "done": lambda frame: frame.rename(columns={"terminated": "done"}).drop(columns="truncated"),
    "no episode": lambda frame: frame.drop(columns="episode").assign(step=1),
    "episodes again": lambda frame: frame.assign(episode=frame.episode % 7),
    "interleaved": interleaved,
    "categories": lambda frame: frame.astype({"action": "category", "x": "category"}),
    "polars": lambda frame: polars.DataFrame(frame.to_dict("list")),
    "tuples": as_tuples,
    "tuples as text": lambda frame: saved(as_tuples(frame).to_csv()),
    "dictionaries": as_dictionaries,
    "dictionaries as text": lambda frame: saved(as_dictionaries(frame).to_csv()),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_rules(form):
    assert learned(FORMS[form](walked(20))) == learned(walked(20))


def test_a_state_is_split_and_real_values_are_cut():
    frame = walked(20)
    numbered = frame.assign(state=3 * frame.x + frame.y, next_state=3 * frame.next_x + frame.next_y)
    assert learned(numbered.drop(columns=["x", "y", "next_x", "next_y"]), split="x=3,y=3") == learned(frame)
    real = frame.assign(y=frame.y + 0.25, next_y=frame.next_y + 0.25)
    by_name, by_place = (learned(real, bins=bins) for bins in ("Y=1/2", "1/2"))
    assert by_name == by_place
    for rule in by_name:
        for symbols in (rule["condition"], rule["effects"][0]["symbols"]):
            symbols[1] = {"<1": "0", "1..2": "1", ">=2": "2", "#": "#"}[symbols[1]]
    assert [rule | {"mark": None} for rule in by_name] == [rule | {"mark": None} for rule in learned(frame)]


def test_bins_without_names_follow_the_files_order():
    frame = walked(20)[["y", "x", "next_x", "next_y", "action", "reward", "terminated"]]
    environment = alcs.environment(frame, bins="0.5/,1.5/")
    assert dict(zip(environment.attribute_names, environment.alphabets, strict=True)) == {
        "x": ["<1.5", ">=1.5"],
        "y": ["<0.5", ">=0.5"],
    }


def test_codes_and_words_stay_as_they_are():
    text = "state,action,reward,next_state,done\n007,-1,0,#,0\n#,1,0,7,0\n7,1,1,None,1\n"
    environment = alcs.environment(saved(text), holdout=0)
    assert (sorted(environment.alphabets[0]), environment.action_names) == (["007", "7", "None", "\\#"], ["-1", "1"])


GOOD = "Title\nstate,action,reward,next_state,done\n0,1,0.5,1,no\n\n1,0,0.5,0,no\n"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (GOOD + "0,1,oops,1,no\n", ["line 6", "reward", "'oops'"]),
        (GOOD + "0,1,inf,1,no\n", ["line 6", "reward"]),
        (GOOD + "0,1,0.5,,no\n0,1,0.5,1,no\n", ["line 6", "next state is empty"]),
        (GOOD + "0,1,0.5,1,perhaps\n", ["line 6", "done", "true or false"]),
        (GOOD + " \n0,l,0.5,1,no\n", ["line 7", "action", "'l'"]),
        (GOOD + "0,0.5,0.5,1,no\n", ["line 6", "action", "whole"]),
        (GOOD.replace("0,1,0.5", "0,Up,0.5").replace("1,0,", "1,up,") + "0,up,0,1,no", ["line 3", "another case"]),
        ("episode,state,action,reward,next_state,done\n1,0,0,0,0,0\nNA,0,0,0,0,1\n", ["line 3", "episode", "missing"]),
        (GOOD + "0,1,0.5\n", ["line 6", "3 cells"]),
        (GOOD + "0,1,0.5,1.5,no\n", ["line 6", "next_state", "--bins"]),
        (GOOD.replace(",", ";").replace("0.5", "1,000"), ["line 3", "decimal point"]),
        (GOOD.replace("reward", "gain"), ["no column named reward"]),
        (GOOD.replace("next_state", "State"), ["two columns named state"]),
        (GOOD.replace("state,action", "place,action"), ["next_state, but none named state"]),
        ("state,action,reward,next_state,done\n", ["no steps"]),
        (GOOD.encode() + b"\xe9,1,0,1,no\n", ["UTF-8"]),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_stored(cli, store, text, words):
    assert cli("train", "acs2", saved(text)).refused("steps.csv", *words)
    assert not store.path.exists()


def test_a_run_on_a_log_resumes_from_the_same_steps_only(store, cli):
    walked(slip=0.2).to_csv("steps.csv")
    alcs.train(store, "beacs", "steps.csv", name="straight", passes=3, seed=1)
    with pytest.raises(KeyboardInterrupt):
        alcs.train(store, "beacs", "steps.csv", name="broken", passes=3, seed=1, progress=interrupt_at(30))
    assert cli("train", "--resume", "broken").refused("alcs train beacs LOG --resume broken")
    Path("elsewhere").mkdir()
    walked(59).to_csv("elsewhere/steps.csv")
    assert cli("train", "beacs", "elsewhere/steps.csv", "--resume", "broken").refused("other steps")
    assert cli("train", "beacs", "steps.csv", "--resume", "broken").code == 0
    assert store.one("broken")["content_hash"] == store.one("straight")["content_hash"]
    seen = "SELECT * EXCLUDE (run) FROM transitions WHERE run = ? ORDER BY ALL"
    assert store.sql(seen, ["broken"]).to_dicts() == store.sql(seen, ["straight"]).to_dicts()


@pytest.mark.usefixtures("brief_play")
def test_rules_from_a_log_meet_a_simulator_and_another_log_in_their_order(store):
    lake = alcs.environment("FrozenLake-v1", args={"is_slippery": False}, split="row=4,column=4")
    moves = lake.model.moves
    states = {
        "row": moves["state"] // 4,
        "column": moves["state"] % 4,
        "next_row": moves["next"] // 4,
        "next_column": moves["next"] % 4,
    }
    frame = pandas.DataFrame(states | {"action": moves["action"], "reward": moves["reward"], "done": moves["ends"]})
    for name, columns in (
        ("named", {}),
        ("other", {"row": "y", "next_row": "next_y", "column": "x", "next_column": "next_x"}),
    ):
        alcs.train(
            store, "acs2", alcs.environment(frame.rename(columns=columns), holdout=0), name=name, passes=150, seed=1
        )
        assert alcs.evaluate(store, name, environment=lake, trials=0)["knowledge"] == [100]
        with pytest.raises(InputError, match="own environment"):
            alcs.evaluate(store, name, environment=lake, trials=0, save=True)
    alcs.train(store, "acs2", lake, name="simulated", trials=3000, seed=1)
    both = alcs.compare(store, "named", "simulated", environment=lake, play=False)
    assert {"metric": "knowledge", "a": 100, "b": 100} in list(both.metrics)
    assert not both.transitions
    [bars] = alcs.plot_policy(store, "named", environment=lake).axes
    beside_goal = [label.get_text() for label in bars.get_yticklabels()].index("32")
    assert bars.containers[2].datavalues[beside_goal] == 1  # right
    assert alcs.evaluate(store, "named", environment=frame[:20][frame.columns[::-1]])["accuracy"] == [100]


def test_users_learners_learn_from_a_log(store):
    class Counting(alcs.Agent):
        calls = 0

        def learn(self, *step, **ends):
            self.calls += 1
            super().learn(*step, **ends)

    class Choosing(alcs.Learner):
        begin = observe = population = None

    environment = alcs.environment(frame := walked(20), holdout=0)
    (agent := Counting(environment, seed=1, parameters={"consider_all": False})).explore(20)
    assert (agent.calls, rules_of(agent.population())) == (len(frame), learned(frame, holdout=0))
    with pytest.raises(InputError, match="needs a method learn"):
        alcs.train(store, Choosing, environment)
    with pytest.raises(InputError, match="whole trials"):
        alcs.train(store, "paired", environment)
    assert not store.names()


def test_logs_in_a_grid_are_ranked_by_accuracy(store):
    walked(slip=0.2).to_csv("steps.csv")
    Path("g.toml").write_text(
        'learners = ["acs2", "beacs"]\nenvironments = [{id = "steps.csv", passes = 2}]\nseeds = 2'
    )
    assert alcs.run_experiment(store, "g.toml", workers=1).trained == 4
    assert store.runs()["trials"] == [2 * walked()[~is_held_out(walked())].episode.nunique()] * 4
    alcs.write_report(store, "g", "report")
    ranked = pandas.read_csv("report/ranking_by_environment.csv")
    assert (set(ranked.metric), ranked["mean"].is_monotonic_decreasing) == ({"accuracy"}, True)


ORDERS = {
    "newest first": lambda frame: frame[::-1],
    "newest first, with steps": lambda frame: with_steps(frame)[::-1],
    "newest first, without episodes": lambda frame: frame.drop(columns="episode")[::-1],
    "newest first, with named episodes": lambda frame: with_steps(frame).assign(
        episode="e" + (-frame.episode).astype(str)
    )[::-1],
    "each episode backwards": lambda frame: with_steps(frame).sort_values(["episode", "step"], ascending=[True, False]),
    "shuffled": lambda frame: with_steps(frame).sample(frac=1, random_state=1),
    "sorted as text": lambda frame: with_steps(frame).astype({"step": str}).sort_values(["episode", "step"]),
    "shuffled, with a clock": lambda frame: (
        frame.drop(columns="episode").assign(t=frame.index).sample(frac=1, random_state=1)
    ),
}


@pytest.mark.parametrize("order", ORDERS)
def test_rows_are_read_in_the_order_in_which_they_follow_on(order):
    assert digest(saved(ORDERS[order](walked()).to_csv())) == digest(walked())


def test_a_row_that_does_not_follow_on_begins_an_episode_unless_the_episodes_are_in_disorder(cli):
    frame = walked()
    separate = frame.drop(columns="episode").sample(frac=1, random_state=1)
    moved = frame.index[(frame.x != frame.next_x) & (with_steps(frame).step == 5)][0]
    for log in (separate, frame.drop(moved)):
        steps = alcs.environment(log).dynamics.log.steps
        goes_on = ~steps.first[1:]
        assert (steps.after[:-1] == steps.before[1:])[goes_on].all()
        assert (steps.terminated | steps.truncated)[:-1].tolist() == (~goes_on).tolist()
    assert steps.first.sum() == frame.episode.nunique() + 1
    assert f"has 1, as at line {moved + 2}: x is" in cli("train", "acs2", saved(frame.drop(moved).to_csv())).err
    with pytest.raises(InputError, match=r"row \d+: . is '.', but row \d+ left it at .* column named step"):
        alcs.environment(frame.sample(frac=1, random_state=1))
    real = frame.assign(x=frame.x + 0.12345, next_x=frame.next_x + 0.123)
    assert alcs.environment(real, bins=3).dynamics.log.steps.first.sum() == frame.episode.nunique()


def test_a_run_whose_record_took_the_rows_as_filed_still_resumes(store):
    frame = walked().drop(columns="episode").sample(frac=1, random_state=1)
    as_filed = from_log(frame, EnvironmentSpec(id="log"), EnvironmentOptions(), as_filed=True)
    recorded = as_filed.spec.model_copy(update={"log": as_filed.spec.log.model_copy(update={"fields": None})})
    assert digest(frame) != recorded.log.digest
    with pytest.raises(KeyboardInterrupt):
        alcs.train(store, "acs2", replace(as_filed, spec=recorded), name="run", passes=3, progress=interrupt_at(30))
    assert alcs.resume(store, "run", environment=frame).status == "finished"


def with_door(frame, shown, following):
    return frame.assign(door=[shown[x % 2] for x in frame.x], next_door=[following[x % 2] for x in frame.next_x])


@pytest.mark.parametrize("following", [(0, 1), (0.0, 1.0), ("no", "YES"), ("FALSE", "true")], ids=str)
def test_truth_values_are_the_same_however_they_are_spelled(following):
    mixed, clean = (with_door(walked(20), (False, True), spelled) for spelled in (following, (False, True)))
    assert digest(mixed) == digest(saved(mixed.to_csv())) == digest(clean)
    assert list(alcs.environment(mixed).alphabets[0]) == ["false", "true"]


@pytest.mark.parametrize("following", [("Shut", "open"), (0, 1)], ids=str)
def test_two_columns_that_have_other_words_for_one_attribute_are_refused(following):
    with pytest.raises(InputError, match=f"door is .*shut where the row before left it at {following[0]}"):
        alcs.environment(with_door(walked(20), ("shut", "open"), following).drop(columns="episode"))


@pytest.mark.parametrize("missing", ["NA", "NULL", "#N/A", "None", "\\N", "<NA>", "n/a", "?", "#DIV/0!"])
def test_a_missing_value_among_numbers_or_truth_values_is_named(missing):
    for first, second in (("1", "2"), ("True", "False"), ("0.5", "2"), ('"(1, 2)"', '"(3, 4)"')):
        cell = f'"(1, {missing})"' if "(" in first else missing
        text = f"state,action,reward,next_state,done\n{first},0,0,{second},1\n{cell},0,0,{second},1\n"
        with pytest.raises(InputError, match=rf"line 3: state\S* is {re.escape(repr(missing))}, .*missing"):
            alcs.environment(saved(text))


def test_quotes_and_spaces_within_a_cell_are_kept():
    cells = [("dark red", "on"), ("it's (a, b)", '5"')]
    frame = pandas.DataFrame({"state": cells, "next_state": cells, "size": ['5"', "5"], "next_size": ['"5"', "5"]})
    frame = frame.assign(action=0, reward=0, done=True)
    for source in (frame, saved(frame.to_csv())):
        found = list(map(set, alcs.environment(source).alphabets))
        assert found == [{'5"', "5", '"5"'}, {"dark red", "it's (a, b)"}, {"on", '5"'}]
    spaced = '"state", "action", "reward", "next_state", "done"\n5", 0, 0, "a ""b""", 1\n'
    assert set(alcs.environment(saved(spaced)).alphabets[0]) == {'5"', 'a "b"'}


def test_a_log_past_a_limit_is_refused(monkeypatch):
    def log(count, **columns):
        return dict.fromkeys(["x", "next_x", "y", "next_y", "action", "reward", "done"], [0] * count) | columns

    numbers = list(range(9000))
    with pytest.raises(InputError, match="18,000 values between them; the limit is 16,384"):
        alcs.environment(log(9000, x=numbers, y=numbers))
    with pytest.raises(InputError, match="9,000 different actions; the limit is 4,096"):
        alcs.environment(log(9000, action=[f"a{number}" for number in numbers]))
    frame = pandas.DataFrame(log(100))
    frame.to_parquet("steps.parquet")
    frame.to_csv("steps.csv.gz", index=False)
    for name, most in (("ROWS", 100), ("CELLS", 700)):
        for source in (frame, "steps.parquet", "steps.csv.gz"):
            with monkeypatch.context() as patched:
                patched.setattr(sizes, f"MAX_LOG_{name}", most)
                assert alcs.environment(source).spec.log.steps == 100
                patched.setattr(sizes, f"MAX_LOG_{name}", most - 1)
                with pytest.raises(InputError, match=f"limit of {most - 1} {name.lower()}"):
                    alcs.environment(source)


def test_many_rules_of_one_condition_match_as_they_do_one_by_one():
    chance = random.Random(1)
    states = [chance.randrange(150) for _ in range(1001)]
    log = {"s": states[:-1], "a": [chance.randrange(2) for _ in range(1000)], "r": [0] * 1000, "sp": states[1:]}
    (agent := alcs.Agent("acs2", alcs.environment(log), seed=1)).explore(1)
    perceptions, rules = [(str(state),) for state in range(150)], rules_of(agent.population())
    wanted = [
        (at, number)
        for at, (symbol,) in enumerate(perceptions)
        for number, rule in enumerate(rules)
        if rule["condition"][0] in ("#", symbol)
    ]
    assert list(zip(*MatchSets(agent.population(), perceptions, 2).matches, strict=True)) == wanted
