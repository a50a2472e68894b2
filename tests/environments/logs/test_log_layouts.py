"""Logs with other headers, and with parts left out: each must give the steps of the full one, or a clear refusal."""

import runpy
import sqlite3
from pathlib import Path

import duckdb
import numpy as np
import pandas
import pytest
from floor_logs import as_dictionaries, as_tuples, digest, interleaved, saved, walked, with_steps

import alcs_db as alcs
from alcs_db.errors import AlcsError, InputError

NEXT = ["next_x", "next_y"]
FLAGS = ["terminated", "truncated"]


def steps_of(source, **options):
    """Each as its state, action, reward, next state, and whether it terminated and began an episode."""
    environment = alcs.environment(source, **options)
    return [
        (environment.symbols_of(before), action, reward, environment.symbols_of(after), terminated, first)
        for before, action, reward, after, terminated, _, first in environment.dynamics.log.steps.between(0, None)
    ]


def without_last_states(steps):
    """Where no episode's last state is known, its last step changes nothing and ends it."""
    lasts = [following[5] for following in steps[1:]] + [True]
    return [(*step[:3], step[0], True, step[5]) if last else step for step, last in zip(steps, lasts, strict=True)]


def numbered(frame):
    frame = frame.assign(state=3 * frame.x + frame.y, next_state=3 * frame.next_x + frame.next_y)
    return frame.drop(columns=["x", "y", *NEXT])


@pytest.mark.parametrize(
    "headers",
    [
        "episode,a,r,terminated,truncated,s,sp",
        "eps_id,actions,rewards,terminateds,truncateds,obs,new_obs",
        "Traj ID,act,rew,terminal,timeout,obs,obs2",
        "ep,a_t,r_t,terminated,truncated,s_t,s_t1",
        "game,Action,Reward,is_terminal,truncated,observation,next_state",
        "episode,a,r,terminated,truncated,s,s'",
        "episode,action,reward,terminated,truncated,prev_state,state",
    ],
)
def test_the_usual_headers_need_no_option(headers):
    frame = numbered(walked(20))
    assert digest(saved(frame.to_csv(index=False, header=headers.split(",")))) == digest(frame)


def test_an_attribute_may_have_the_name_of_a_role():
    frame = walked(20).rename(columns={"x": "r", "next_x": "next_r", "y": "time", "next_y": "next_time"})
    assert digest(frame) == digest(walked(20))


def test_any_other_headers_are_named_once_and_serve_later_commands(cli, store):
    names = {"episode": "Patient", "action": "Treatment", "reward": "gain", "next_x": "x at discharge"}
    walked().rename(columns=names).to_csv("ward.csv", index=False)
    assert cli("train", "acs2", "ward.csv").refused("no column named action or reward", "Treatment", "--columns")
    columns = ",".join(f"{role}={header}" for role, header in names.items())
    trained = cli("train", "acs2", "ward.csv", "--columns", columns, "--name", "run")
    assert "60 episodes; attributes x, y; action=Treatment, reward=gain, episode=Patient." in trained.err
    assert store.run("run").environment.log.digest == digest(walked())
    assert cli("evaluate", "run", "--env", "ward.csv", "--save").code == 0
    assert cli("train", "acs2", "ward.csv", "--from", "run").code == 0


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"columns": "acton=action"}, "Did you mean action"),
        ({"columns": "action=move"}, "no column 'move'"),
        ({"columns": "action"}, "ROLE=COLUMN"),
        ({"columns": "action=x,reward=x"}, "two roles"),
        ({"keep": "z"}, "no column or attribute 'z'"),
        ({"ignore": "x,y"}, "no column for the state"),
        ({"characters": "board"}, "no column of the state"),
        ({"first_state": 1}, "--split"),
        ({"split": "row=3,column=3"}, "one whole number"),
        ({"split": "row=2", "keep": "x"}, "outside the split's 0 to 1"),
        ({"attribute_names": "row,column"}, "Names can only put those in order"),
        ({"holdout": 1}, "below 1"),
    ],
)
def test_a_mistaken_option_is_named(options, words):
    with pytest.raises(AlcsError, match=words):
        alcs.environment(walked(5), **options)


def test_attributes_are_chosen_or_ignored(store):
    frame, only_x = walked(20), walked(20).drop(columns=["y", "next_y"])
    assert digest(frame, keep="x") == digest(frame, ignore=["Y"]) == digest(only_x)
    assert digest(as_dictionaries(frame), keep="x") == digest(as_tuples(frame), ignore="state[1]") == digest(only_x)
    aged = frame.assign(age=frame.episode % 3)
    assert digest(aged, keep="x,y,age") == digest(aged.assign(next_age=aged.age))
    wide = as_tuples(frame).assign(
        **{name: [(9, *own) for own in as_tuples(frame)[name]] for name in ("state", "next_state")}
    )
    environment = alcs.environment(wide, ignore="state[0]")
    assert environment.read((9, 1, 2)) == environment.read((1, 2)) == (1, 2)


def test_without_done_the_episodes_say_what_terminated():
    assert digest(walked().drop(columns=FLAGS)) == digest(walked())
    ends = [step[4] for step in steps_of(walked().drop(columns=[*FLAGS, "episode"]))]
    assert ends == walked().terminated.tolist()
    games = {"s": ["start", "middle", "late"] * 12, "a": [0] * 36, "r": [0] * 36, "sp": ["middle", "late", "won"] * 12}
    assert [step[4] for step in steps_of(games)] == [False, False, True] * 12
    endless = {"s": [1, 2, 1, 2], "a": [0] * 4, "r": [1] * 4, "sp": [2, 1, 2, 3]}
    assert not any(step[4] for step in steps_of(endless))
    # Sticking ends a hand, although the state stays and the log elsewhere goes on from it.
    hands = {"episode": [1, 1, 2, 2], "s": [1, 2, 2, 3], "a": [1, 0, 1, 0], "r": [0, 1, 0, 1], "sp": [2, 2, 3, 3]}
    assert [step[4] for step in steps_of(hands)] == [False, True, False, True]


def test_what_is_assumed_of_a_log_is_said(caplog):
    alcs.environment({"episode": [1], "s": ["start"], "a": [0], "r": [0], "sp": ["NA"], "note": ["none"]})
    for words in ("1 step in 1 episode;", "1 episode is taken to end by itself", "left out: note", "NA is read as"):
        assert words in caplog.text


def timed(frame):
    return frame.assign(time=pandas.Timestamp("2024-01-31 22:00") + pandas.to_timedelta(frame.index * 7, "min"))


WITHOUT_NEXT = {
    "no next columns": lambda frame: frame.drop(columns=NEXT),
    "no episode": lambda frame: frame.drop(columns=[*NEXT, "episode"]),
    "interleaved": lambda frame: interleaved(frame).drop(columns=NEXT),
    "shuffled": lambda frame: with_steps(frame).drop(columns=NEXT).sample(frac=1, random_state=1),
    "newest first, by the clock": lambda frame: timed(frame).drop(columns=NEXT)[::-1],
    "steps that start again": lambda frame: with_steps(frame).drop(columns=[*NEXT, "episode"]),
    "with bookkeeping": lambda frame: frame.drop(columns=NEXT).assign(action_prob=0.25, total_reward=frame.index),
    "blank": lambda frame: frame.assign(
        **{name: frame[name].mask(frame.terminated | frame.truncated) for name in NEXT}
    ),
}


@pytest.mark.parametrize("layout", WITHOUT_NEXT)
def test_the_next_state_is_the_next_rows(layout):
    frame, wanted = WITHOUT_NEXT[layout](walked()), without_last_states(steps_of(walked()))
    assert steps_of(frame) == steps_of(saved(frame.to_csv(na_rep="NA"))) == wanted


@pytest.mark.parametrize("flags", ["on the step", "on the state", "nowhere"])
def test_the_last_state_may_have_a_row_of_its_own(flags):
    frame = walked()
    lasts = frame[frame.terminated | frame.truncated]
    states = pandas.DataFrame({"episode": lasts.episode, "x": lasts.next_x, "y": lasts.next_y})
    if flags == "on the state":
        states, frame = states.join(lasts[FLAGS]), frame.assign(terminated=False, truncated=False)
    rows = pandas.concat([frame.drop(columns=NEXT), states]).sort_index(kind="stable")
    rows = rows.drop(columns=FLAGS) if flags == "nowhere" else rows
    assert steps_of(saved(rows.to_csv())) == steps_of(saved(rows.to_csv(na_rep="NA"))) == steps_of(walked())


def test_two_columns_can_name_an_episode_and_done_can_be_turned_round():
    frame = walked().drop(columns=NEXT)
    in_runs = frame.assign(run=frame.episode // 20, episode=frame.episode % 20).drop(columns=FLAGS)
    assert steps_of(in_runs, columns="episode=run+episode") == steps_of(frame)
    assert digest(walked().drop(columns=FLAGS).assign(not_done=~walked().terminated)) == digest(walked())


def test_a_missing_row_gives_no_false_step():
    log = {"episode": [1] * 7, "step": [0, 1, 2, 3, 4, 6, 7], "s": [0, 1, 2, 3, 4, 6, 7], "a": [0] * 7, "r": [0] * 7}
    assert [(step[0][0], step[3][0]) for step in steps_of(log)] == [*zip("01236", "12347", strict=True), ("7", "7")]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("patient,level,action,reward\n1,a,0,0\n2,b,0,1\n", ["--columns episode=patient"]),
        ("date,level,action,reward\n2024-01-01,a,0,0\n2024-01-02,b,0,1\n2024-01-02,b,0,1\n", ["line 4", "twice"]),
        ("date,level,action,reward\n01/02/2024,a,0,0\n02/02/2024,b,0,1\n", ["01/02/2024", "2024-12-31"]),
        ("t,level,action,reward\n21.5,a,0,0\n19,b,0,1\n25,b,0,1\n", ["t does not rise", "--columns step=t"]),
        ("episode,s,a,r\n1,0,0,0\n1,1,,0\n1,2,0,0\n", ["line 3", "a is empty"]),
        ("episode,s,a,r,sp\n1,0,0,0,\n1,1,0,0,2\n", ["line 2", "next state is empty"]),
        ("s,a,r,sp\n0,0,0,\n1,0,0,\n", ["empty in every row"]),
        ("episode,s,a,r\n1,low,0,0\n1,Low,0,0\n1,low,0,0\n", ["line 3", "another case"]),
        ("icustayid,level,action,reward\n1,a,0,0\n2,b,0,1\n", ["--columns episode=icustayid"]),
        ("run,episode,s,a,r\n1,0,0,0,0\n1,0,1,0,0\n2,0,0,0,0\n", ["episode=run+episode"]),
        ("a,b,c\n1,2,3\n", ["Its columns are a, b, c", "needs a state, an action and a reward"]),
        ("0,3,0.5,4\n4,2,1.25,7\n", ["no header", "'0,3,0.5,4'"]),
        ("These are my notes\non what I tried today.\n", ["no header"]),
        ("", ["is empty"]),
        ("s,a,r\n0,0,0\n", ["no step has a next state"]),
        ("""s,a,r,sp\n"{'x': 1}",0,0,"{'x' 2}"\n""", ["line 2", "sp", "cannot be read"]),
        ("s,a,r,sp\n0,0.5,0,1\n", ["line 2", "continuous actions"]),
        ('s,a,r,sp\n0,0,"[1, 2]",1\n', ["2 values", "--reward-weights 1,1"]),
        ('s,a,r,sp\n"[1 2 ... 8 9]",0,0,"[1 2 ... 8 9]"\n', ["line 2", "cut short"]),
    ],
)
def test_what_is_unclear_is_refused_for_its_cause(cli, store, text, words):
    assert cli("train", "acs2", saved(text)).refused("steps.csv", *words)
    assert not store.path.exists()


def test_actions_and_rewards_may_have_several_values():
    log = {"s": [0, 1], "a": [[2, 1], [0, 1]], "r": [[1, -1], [5, -2]], "sp": [1, 0]}
    for source in (log, saved(pandas.DataFrame(log).to_csv())):
        environment = alcs.environment(source, reward_weights="0.5,0.5")
        assert (environment.action_names, environment.dynamics.log.steps.reward.tolist()) == (
            ["(0, 1)", "(2, 1)"],
            [0, 1.5],
        )


def decisions(store, policy, frame, column):
    """Those of the module and of both kinds of SQL, for each row."""
    alcs.export(store, policy, "policy.py")
    decide, found = runpy.run_path("policy.py")["decide"], []
    found.append([decide(cell)[0] for cell in frame[column]])
    for dialect, database in (("duckdb", duckdb.connect()), ("sqlite", sqlite3.connect(":memory:"))):
        alcs.export(store, policy, "policy.sql", dialect=dialect)
        query = f"SELECT {Path('policy.sql').read_text()} FROM (SELECT ? AS {column})"
        found.append([database.execute(query, [cell]).fetchone()[0] for cell in frame[column]])
    return found


def test_states_may_be_counted_from_one(store):
    frame = numbered(walked())
    from_one = frame.assign(state=frame.state + 1, next_state=frame.next_state + 1)
    assert digest(from_one, split="x=3,y=3") == digest(walked())
    inner = {"s": [2, 3], "a": [1, 2], "r": [0, 0], "sp": [3, 2]}
    with pytest.raises(InputError, match="--first-state 1"):
        alcs.environment(inner, split="x=2,y=2")
    assert [steps_of(inner, split="x=2,y=2", first_state=first)[0][0] for first in (0, 1)] == [("1", "0"), ("0", "1")]

    cells = pandas.DataFrame([(s, a, float(a == (s > 2)), s, True) for s in (1, 2, 3, 4) for a in (0, 1)] * 9)
    cells.columns = ["s", "a", "r", "sp", "done"]
    alcs.train(store, "acs2", alcs.environment(cells, split="x=2,y=2"), name="run")
    alcs.policy(store, "run")
    assert decisions(store, "run:policy", cells, "s") == [(cells.s > 2).astype(int).tolist()] * 3
    recorded = alcs.environment(store.run("run").environment)
    assert recorded.symbols_of(recorded.read(3)) == ("1", "0")


@pytest.mark.parametrize("empty", [".", " ", "0"])
def test_a_board_is_read_by_its_characters_on_request(store, empty):
    random = np.random.default_rng(0)
    boards = ["".join(random.permutation(["X", "O", empty])) for _ in range(300)]
    frame = pandas.DataFrame({"board": boards, "action": random.integers(3, size=300), "next_board": "", "done": True})
    frame["reward"] = [float(board[move] == empty) for board, move in zip(boards, frame.action, strict=True)]
    environment = alcs.environment(saved(frame.to_csv()), characters="board")
    assert environment.attribute_names == ["board[0]", "board[1]", "board[2]"]
    alcs.train(store, "acs2", environment, name="run")
    alcs.policy(store, "run")
    assert decisions(store, "run:policy", frame[:20], "board") == [[board.index(empty) for board in boards[:20]]] * 3
    assert alcs.predict(store.population("run"), f"XO{empty}").outcomes
    with pytest.raises(InputError, match="row 2: board is 'XO', while other rows have 3 characters"):
        alcs.environment(frame.assign(board=[boards[0], "XO", *boards[2:]]), characters="board")
