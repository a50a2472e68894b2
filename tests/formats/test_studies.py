"""Other people's results: printouts of every version, folders of pickles, and rules in the numbers of bins."""

import json
import pickle
from pathlib import Path
from types import SimpleNamespace

import pytest
from samples import rules_of

import alcs_db as alcs
from alcs_db.errors import InputError

TAIL = (
    "q: 0.6 ra: 50.0 rb: 51.0 ir: 0.0 f: 30.0 err: 0.5\nexp: 9 num: 1 ee: False{}\ntga: 8 tbseq: 7 talp: 9 tav: 3.5\n\n"
)
LINE = "q: 0.6 r: 50.0 ir: 0.0 f: 30.0 exp: 9 tga: 8 talp: 9 tav: 3.5 num: 1\n"
FULL = TAIL.format("\nMark: {} Can_be_generalized: [True, True] Aliased_state: {} PAI_state: ")


def printed(text, **options):
    Path("printed.txt").write_text(text)
    return alcs.read_populations("printed.txt", **options)["final"]


@pytest.mark.parametrize(
    ("text", "learner", "shown"),
    [
        ("0#9-2-1#0 @ 0x10aa01010 \tq: 0.6 \tr: 50.00 \tir: 0.00", "acs2", ("0#9", "2", "1#0", None)),
        ("0#9 2 1#0 (empty)   q: 0.6   r: 50.0  f: 30.0", "acs2", ("0#9", "2", "1#0", None)),
        (f"Top rules:\n3. 0#9 2 1#0 (0{{01}}9) {LINE}", "acs2", ("0#9", "2", "1#0", "0{0,1}9")),
        (f"0#9 2 None None 1#0 (empty) {LINE}", "bacs", ("0#9", "2", "1#0", None)),
        (f"0#9 2 [3] [('1', '1', '0')] 1#0 (#1#) {LINE}", "bacs", ("0#9", "2 3", "1#0", "#1#")),
        (
            "0#9 2 None 1#0\nq: 0.6 r: 50.0\nexp: 9 num: 1\nMark: empty\ntga: 8 talp: 9 tav: 3.5",
            "bacs",
            ("0#9", "2", "1#0", None),
        ),
        (
            "0#9 2 1#0\nq: 0.6 r: 50.0\nexp: 9 num: 1\nMark: empty tga: 8 talp: 9 tav: 3.5",
            "pepacs",
            ("0#9", "2", "1#0", None),
        ),
        (f"0#9 2 None {{1:75% (7%), 0:25% (3%)}}## (empty) {LINE}", "pepacs", ("0#9", "2", "{0:0.25,1:0.75}##", None)),
        (
            "0#9 2 [3, 4] (1#0:#3, ###:#1) (019 [True, True, False])\n" + TAIL.format(" PAI_state: "),
            "beacs",
            ("0#9", "2 3 4", "1#0:3 | ###:1", "019"),
        ),
        ("C:0#9 A:2 None E:(1##:3)\n" + FULL.format("0{0 1}9", "019"), "beacs", ("0#9", "2", "1##", "0{0,1}9")),
        ("C:0#9 A:2 None E:(1##:3)\n" + FULL.format("0 {0 1} 9", ""), "beacs", ("0#9", "2", "1##", "0{0,1}9")),
        ("C:12 7 A:1 None E:(13 #:3)\n" + FULL.format("12 {7 10}", "127"), "beacs", ("12 7", "1", "13 #", "12 {10,7}")),
        ("12 7 1 None (13 #:3)\n" + FULL.format("empty", ""), "beacs", ("12 7", "1", "13 #", None)),
        (
            "C:12.7 A:1 None E:(13.#:3)\n" + FULL.format("12.{7.10}", "12.7"),
            "beacs",
            ("12 7", "1", "13 #", "12 {10,7}"),
        ),
    ],
)
def test_a_printout_is_read_by_its_fields(text, learner, shown):
    for copies in (1, 3):
        population = printed("\n".join([text] * copies))
        rows = population.to_arrow().to_pylist()
        assert (population.learner, len(rows), rows[-1]["quality"], rows[-1]["reward"]) == (learner, copies, 0.6, 50)
        assert tuple(rows[-1][name] for name in ("condition", "actions", "effect", "mark")) == shown


def test_a_state_that_is_run_together_is_split_only_where_that_is_certain(caplog):
    text = "".join(f"C:{c} A:1 None E:(# #:3)\n" + FULL.format("empty", "111") for c in ("1 11", "11 1", "# #"))
    assert [rule.get("aliased_state") for rule in rules_of(printed(text))] == [["1", "11"], ["11", "1"], None]
    assert "1 aliased or PAI states" in caplog.text


WHOLE = "C:0#9 A:2 None E:(1##:3)\n" + FULL.format("empty", "")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (WHOLE + WHOLE[:60], "line 7: the rule is cut short"),
        (WHOLE + WHOLE[:20], "line 7: the last rule is cut short"),
        (WHOLE + WHOLE[:25] + WHOLE, "cut short"),
        (WHOLE + WHOLE[25:], "line 7: these figures follow no rule"),
        (WHOLE[25:] + WHOLE, "line 1: these figures follow no rule"),
        (f"0#9 2 1#0 (empty) {LINE}0#9 2 1#", "line 2: the last rule is cut short"),
        (f"0#9 2 1#0 (empty) {LINE}0#9 1#0 (empty) {LINE}", "line 2"),
        (f"0#9 2 1#0 (empty) {LINE.replace('50.0', 'x')}", "no r"),
        ("1033 - R - ###2 [q: 0.9, fit: 15.9]", "printed as a name"),
        ("0#-1-1# @ 0x7f00", "YACS"),
        ("[0;1]# 2 None ([1;2]#:#1) (empty)\n" + TAIL, "intervals"),
    ],
)
def test_a_damaged_or_foreign_printout_is_refused(text, words):
    with pytest.raises(InputError, match=words):
        printed(text)


def test_rules_of_another_width_are_set_against_the_environment(cli):
    Path("four.txt").write_text(f"##X0 2 ##0X (empty) {LINE}#X0# 2 #0X# (empty) {LINE}")
    assert cli("import", "four.txt", "--env", "FrozenLake-v1").refused(
        "the rules have 4 attributes, and FrozenLake-v1 has 1"
    )
    assert cli("import", "four.txt", "--attributes", 9).refused("4 attributes, not 9")


def rule(action, q=0.95):
    return SimpleNamespace(condition=list("##9#####"), action=action, effect=list("##1#####"), q=q)


def dumped(path, value):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(pickle.dumps(value))
    return path


def test_files_of_one_name_go_by_their_folders(store):
    files = [dumped(f"out/{arm}/seed{seed}/population.pkl", [rule(seed)]) for arm in "ab" for seed in (1, 2)]
    assert alcs.import_files(store, files)["population"] == [
        f"{arm}/seed{seed}:final" for arm in "ab" for seed in (1, 2)
    ]
    mixed = alcs.import_files(store, [*files[:2], dumped("out/best.pkl", [rule(3)])])
    assert mixed["population"] == ["seed1/population:final", "seed2/population:final", "best:final"]


def test_foreign_rules_are_skipped_by_name(cli, store):
    yacs = SimpleNamespace(condition=list("0#"), action=0, effect=list("1#"), trace=[1, 1])
    result = cli("import", dumped("mixed.pkl", {"acs2": [rule(2)], "theirs": [yacs], "both": [yacs, rule(1)]}))
    assert all(words in result.err for words in ("skipped the YACS", "theirs, both"))
    assert store.sql("SELECT label, rules FROM populations ORDER BY 1").to_dicts() == [
        {"label": "acs2", "rules": 1},
        {"label": "both", "rules": 1},
    ]


def test_labels_are_matched_as_groups(cli, store):
    arms = {
        arm: [[rule(action) for action in range(size)] for size in sizes]
        for arm, sizes in (("a", (1, 3)), ("b", (4, 5, 6)))
    }
    alcs.import_files(store, dumped("arms.pkl", arms))
    alcs.compact(store, "arms:*")
    result = cli("compare", "arms:a.*", "arms:b.*", "--format", "json")
    assert [result.rows[0][name] for name in ("metric", "n_a", "mean_a", "n_b", "mean_b", "test")] == [
        "rules",
        2,
        2,
        3,
        5,
        "Welch",
    ]
    assert "in common" not in result.err
    assert set(alcs.compare_groups(store, "arms:b.?", "arms:b.*.cracs")["test"]) == {"paired"}
    assert cli("compare", "arms:c.*", "arms:b.*").refused("no population")


def test_values_that_were_learned_here_are_not_taken_for_bins(store):
    alcs.train(store, "acs2", "walks:Boxed-v0", name="run", trials=20, seed=1)
    with pytest.raises(InputError, match="another environment"):
        alcs.evaluate(store, "run", environment=alcs.environment("walks:Boxed-v0", bins="-3/-2/0.5"))


def test_the_numbers_of_bins_are_read_as_bins(cli, store):
    def write(angle):
        rules = [{"condition": ["#", "0", angle, "2"], "actions": [1], "effects": [{"symbols": ["#", "#", "#", "1"]}]}]
        Path("pole.json").write_text(json.dumps({"format": "alcs-population/1", "rules": rules}))

    place = ("CartPole-v1", "--bins", "1,1,4:-0.2:0.2,4:-1:1")
    write("4")
    assert cli("import", "pole.json", "--env", *place).refused("bin 4 at attribute 2", "0 to 3")
    write("3")
    assert cli("import", "pole.json", "--env", *place).code == 0
    [found] = rules_of(store.population("pole"))
    assert (found["condition"], found["effects"][0]["symbols"][3]) == (["#", "any", ">=0.1", "0..0.5"], "-0.5..0")
    assert cli("import", "pole.json", "--name", "bare").code == 0
    assert cli("set-env", "bare", *place).refused("Import its file again")
    assert cli("evaluate", "bare", "--env", *place, "--trials", 2).code == 0
