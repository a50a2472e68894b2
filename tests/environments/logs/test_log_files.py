"""Every form of a log must give the steps of its clean table."""

import base64
import gzip
import json
import pickle
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pandas
import pyarrow as pa
import pytest
from floor_logs import as_tuples, digest, saved, walked
from pyarrow import feather

import alcs_db as alcs
from alcs_db.environments.logs import sizes
from alcs_db.errors import InputError


def arrays(frame):
    """The log as D4RL has it."""
    return {
        "observations": frame[["x", "y"]].to_numpy(),
        "actions": frame.action.astype("category").cat.codes.to_numpy(),
        "rewards": frame.reward.to_numpy(),
        "next_observations": frame[["next_x", "next_y"]].to_numpy(),
        "terminals": frame.terminated.to_numpy(),
        "timeouts": frame.truncated.to_numpy(),
    }


def episodes(frame):
    """As Minari has them, each with one observation more than it has steps."""
    whole = arrays(frame)
    for rows in frame.groupby("episode").indices.values():
        own = {name: values[rows] for name, values in whole.items()}
        yield {
            "observations": np.vstack([own["observations"], own["next_observations"][-1:]]),
            "actions": own["actions"],
            "rewards": own["rewards"],
            "terminations": own["terminals"],
            "truncations": own["timeouts"],
        }


def packed(value, protocol=4):
    """As RLlib packs a column."""
    return base64.b64encode(pa.compress(pickle.dumps(value, protocol), "lz4", asbytes=True)).decode()


def lines(records, name="steps.jsonl"):
    return saved("".join(json.dumps(record, default=np.ndarray.tolist) + "\n" for record in records), name)


def rllib_batches(frame, pack=lambda values: values):
    """Batches of 7 steps, which take no heed of where episodes end."""
    names = {
        "observations": "obs",
        "next_observations": "new_obs",
        "terminals": "terminateds",
        "timeouts": "truncateds",
    }
    columns = {names.get(name, name): values for name, values in arrays(frame).items()} | {
        "eps_id": frame.episode.values
    }
    for start in range(0, len(frame), 7):
        batch = {name: values[start : start + 7] for name, values in columns.items()}
        states = {name: pack(np.ascontiguousarray(batch[name], np.float32)) for name in ("obs", "new_obs")}
        yield {"type": "SampleBatch", "infos": [{}] * len(batch["obs"])} | batch | states


def rllib_folder(frame):
    Path("out").mkdir()
    batches = [{"type": "MultiAgentBatch", "policy_batches": {"default_policy": one}} for one in rllib_batches(frame)]
    lines(batches[:3], "out/output-0.json")
    lines(batches[3:], "out/output-1.json")
    return "out"


def rllib_parquet(frame):
    columns = arrays(frame)
    states = {name: list(map(packed, columns[name].copy())) for name in ("observations", "next_observations")}
    pandas.DataFrame(columns | states).to_parquet("steps.parquet")
    return "steps.parquet"


def npz(**named):
    np.savez("steps.npz", **named)
    return "steps.npz"


def as_imitation_would(frame):
    parts = list(episodes(frame))
    names = {"obs": "observations", "acts": "actions", "rews": "rewards"}
    return npz(
        **{name: np.concatenate([part[field] for part in parts]) for name, field in names.items()},
        infos=np.array([{}] * len(frame)),
        terminal=[part["terminations"][-1] for part in parts],
        indices=np.cumsum([len(part["actions"]) for part in parts])[:-1],
    )


def hdf5(datasets, name="steps.hdf5"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(name, "w") as file:
        for path, values in datasets.items():
            file[path] = values
    return name


def minari_hdf5(frame, keys=None):
    datasets = {}
    for number, episode in enumerate(episodes(frame)):
        if keys:
            episode |= dict(zip((f"observations/{key}" for key in keys), episode.pop("observations").T, strict=True))
        datasets |= {f"episode_{number}/{name}": values for name, values in episode.items()}
    hdf5(datasets, "floor-v0/data/main_data.hdf5")
    return "floor-v0"


def minari_arrow(frame):
    for number, episode in enumerate(episodes(frame)):
        (folder := Path(f"floor-v0/data/{number}")).mkdir(parents=True)
        states = episode.pop("observations").tolist()
        padded = {name: np.pad(values, (0, 1)) for name, values in episode.items()}
        feather.write_feather(pa.table(padded | {"observations": states}), folder / "part-0.arrow")
    Path("floor-v0/data/metadata.json").write_text("{}")
    return "floor-v0"


def table(frame):
    """The log with its actions as numbers, which is what every other form must come to."""
    return frame.assign(action=arrays(frame)["actions"])


def workbook(frame, sheets=("Steps",)):
    with pandas.ExcelWriter("steps.xlsx") as book:
        pandas.DataFrame({"Notes": ["From the floor"]}).to_excel(book, sheet_name="About")
        for name in sheets:
            table(frame).to_excel(book, sheet_name=name, startrow=2, startcol=1, index=False)
            book.sheets[name]["A1"] = "My steps"
    return "steps.xlsx"


def with_numpy_scalars(frame):
    cells = {
        name: [{"x": np.int64(x), "y": np.int64(y)} for x, y in as_tuples(frame)[name]]
        for name in ("state", "next_state")
    }
    return saved(as_tuples(table(frame)).assign(**cells).to_csv())


FORMS = {
    "json lines": lambda frame: saved(table(frame).to_json(orient="records", lines=True), "steps.jsonl"),
    "json lines, gzipped": lambda frame: saved(
        gzip.compress(table(frame).to_json(orient="records", lines=True).replace("\n", "\r\n\r\n").encode()),
        "s.jsonl.gz",
    ),
    "json records": lambda frame: saved(table(frame).to_json(orient="records", indent=1), "steps.json"),
    "json under another suffix": lambda frame: saved(table(frame).to_json(orient="records"), "steps.log"),
    "json columns": lambda frame: saved(table(frame).to_json(), "steps.json"),
    "json episodes": lambda frame: lines(episodes(frame)),
    "json steps in episodes": lambda frame: lines(
        {"steps": rows.drop(columns="episode").to_dict("records")} for _, rows in table(frame).groupby("episode")
    ),
    "rllib": lambda frame: lines(rllib_batches(frame), "output.json"),
    "rllib, packed": lambda frame: lines(rllib_batches(frame, packed), "output.json"),
    "rllib, packed by protocol 5": lambda frame: lines(rllib_batches(frame, lambda own: packed(own, 5)), "output.json"),
    "rllib's folder": rllib_folder,
    "rllib's parquet": rllib_parquet,
    "npz": lambda frame: npz(**arrays(frame), episode_returns=np.zeros(20), seed=1),
    "npz with an axis for environments": lambda frame: npz(
        **{name: one[:, None] for name, one in arrays(frame).items()}
    ),
    "a buffer that is not full": lambda frame: npz(
        **{name: np.concatenate([values, np.zeros_like(values)]) for name, values in arrays(frame).items()}
    ),
    "npz that flags the starts of episodes": lambda frame: npz(
        **arrays(frame), episode_starts=frame.episode.diff() != 0
    ),
    "imitation": as_imitation_would,
    "d4rl": lambda frame: hdf5(arrays(frame) | {"infos/goal": np.zeros(3), "7": np.zeros(3)}),
    "minari": minari_hdf5,
    "minari with dictionaries": lambda frame: minari_hdf5(frame, "xy"),
    "minari with tuples": lambda frame: minari_hdf5(frame, ["_index_0", "_index_1"]) + "/data",
    "minari in arrow": minari_arrow,
    "xlsx": workbook,
    "arrays": arrays,
    "records": lambda frame: table(frame).to_dict("records"),
    "a named index": lambda frame: table(frame).set_index("episode"),
    "an unused column of mixed types": lambda frame: table(frame).assign(
        note=[1, "two", (3,)] + [None] * (len(frame) - 3)
    ),
    "numpy's scalars as text": with_numpy_scalars,
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_steps(form, monkeypatch):
    monkeypatch.setattr("alcs_db.environments.logs.files.json_lines._ROWS_AT_ONCE", 50)
    assert digest(FORMS[form](walked(20))) == digest(table(walked(20)))


def test_environments_that_ran_side_by_side_are_read_in_turn():
    once, twice = arrays(walked(10)), pandas.concat([walked(10)] * 2)
    assert digest(npz(**{name: np.stack([one, one], axis=1) for name, one in once.items()})) == digest(table(twice))


def test_a_frame_gives_what_its_csv_gives():
    frame = walked(20)
    flags = {name: [(x, np.bool_(y)) for x, y in as_tuples(frame)[name]] for name in ("state", "next_state")}
    cuts = {name: pandas.cut(frame[name], [-1, 0, 2]) for name in ("x", "next_x")}
    for odd in (as_tuples(frame).assign(**flags), frame.assign(**cuts)):
        assert digest(odd) == digest(saved(odd.to_csv()))
    assert list(alcs.environment(as_tuples(frame).assign(**flags)).alphabets[1]) == ["false", "true"]


def test_arrays_that_numpy_wrapped_are_read_from_a_large_csv():
    states = list(np.random.default_rng(0).integers(10**6, 10**6 + 3, size=(2501, 30)))
    frame = pandas.DataFrame({"state": states[:-1], "action": 0, "reward": 0, "next_state": states[1:]})
    text = frame.to_csv()
    assert len(text) > 2**20
    assert digest(saved(text)) == digest(frame)
    with pytest.raises(InputError, match=f"line {text.count(chr(10)) + 1:,}: reward"):
        alcs.environment(saved(f'{text}0,"{states[0]}",0,oops,"{states[0]}"\n'))


class Trap:
    def __reduce__(self):
        return Path("ran").touch, ()


def huge_sheet():
    with zipfile.ZipFile("steps.xlsx", "w") as book:
        book.writestr("xl/worksheets/sheet1.xml", '<worksheet><dimension ref="A1:XFD1048576"/></worksheet>')
    return "steps.xlsx"


STEP = {"s": 0, "a": 0, "r": 0, "sp": 1}
REFUSED = {
    "a pickle": (lambda: saved(pickle.dumps(Trap()), "steps.pkl"), "is a pickle"),
    "objects in arrays": (lambda: npz(obs=np.array([Trap()]), actions=[0], rewards=[0]), "obs holds Python objects"),
    "objects in a batch": (lambda: lines([{"obs": packed(Trap()), "actions": [0], "rewards": [0]}]), "could run code"),
    "other arrays": (lambda: npz(weights=[1.0], biases=[0.0]), "Its arrays are weights, biases"),
    "arrays of two lengths": (lambda: npz(obs=[0] * 9, actions=[0] * 3, rewards=[0] * 3), "obs has 9 rows"),
    "a broken line": (lambda: saved(json.dumps(STEP) + '\n\n{"s": 1,\n', "s.jsonl"), "line 3: is not valid JSON"),
    "a bad value": (lambda: lines([STEP, STEP | {"r": "oops"}]), "line 2: r is 'oops'"),
    "a missing key": (lambda: lines([STEP, {"s": 1, "a": 0, "sp": 0}]), "line 2: r is empty"),
    "lists for objects": (lambda: lines([[0, 0, 0, 1]]), "not an object"),
    "other JSON": (lambda: saved('{"name": "x", "version": 1}', "package.json"), "Its columns are name, version"),
    "a batch of two lengths": (lambda: lines([{"s": [0], "a": [0] * 3, "r": [0] * 3}]), "s has 1 values, but r has 3"),
    "several policies": (lambda: lines([{"policy_batches": {"red": STEP, "blue": STEP}}]), "policies: red, blue"),
    "an empty list": (lambda: saved("[]", "steps.json"), "holds no steps"),
    "JSON in another encoding": (lambda: saved(b'{"s": "\xe9"}', "steps.json"), "UTF-8"),
    "indices past the end": (
        lambda: npz(obs=[0] * 4, acts=[0] * 2, rews=[0] * 2, indices=[5], terminal=[True] * 2),
        "do not divide its 2 steps",
    ),
    "two sheets": (lambda: workbook(walked(2), ("One", "Two")), "sheets One, Two"),
    "a far cell": (huge_sheet, "limit of"),
    "a picture": (lambda: saved(b"\x89PNG\r\n\x1a\n\0\0", "steps.png"), "no known form"),
    "an empty folder": (lambda: Path("steps").mkdir() or "steps", "neither a Minari dataset"),
    "no file": (lambda: "steps.npz", "No such file"),
}


@pytest.mark.parametrize("kind", REFUSED)
def test_what_cannot_be_read_is_refused_for_its_cause_and_nothing_is_run(cli, store, kind):
    make, words = REFUSED[kind]
    result = cli("train", "acs2", make())
    assert result.refused(words)
    assert "maze" not in result.err
    assert not (store.path.exists() or Path("ran").exists())


@pytest.mark.parametrize("form", ["npz", "d4rl", "minari", "xlsx", "rllib, packed"])
def test_a_file_that_is_damaged_or_too_large_is_refused(form, monkeypatch):
    source = Path(FORMS[form](walked(20)))
    with monkeypatch.context() as patched:
        patched.setattr(sizes, "MAX_LOG_BYTES", 1000)
        with pytest.raises(InputError, match="limit of"):
            alcs.environment(source)
    file = source / "data" / "main_data.hdf5" if source.is_dir() else source
    file.write_bytes(file.read_bytes()[:-200])
    with pytest.raises(InputError, match=source.name):
        alcs.environment(source)


def test_a_folder_of_results_does_not_hide_the_environment_of_its_name():
    for name in ("Maze4", "FrozenLake-v1"):
        Path(name).mkdir()
        saved("{}", f"{name}/results.json")
        assert alcs.environment(name).playable
