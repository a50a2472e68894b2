"""This learns and compacts the wide multiplexers, on one core."""

import os

import alcs_db as alcs

from .tools import Bench, Figures

# Each case is an environment, its address bits, a number of trials and the seeds.
CASES = (("Multiplexer37", 5, 1_500_000, range(1, 6)), ("Multiplexer70", 6, 20_000_000, range(1, 4)))
_FIRST_KNOWN = "SELECT min(trial) AS trial FROM metrics WHERE label IS NULL AND name = 'knowledge' AND value = 100"


def _optimal(population: alcs.Population, address_bits: int) -> int:
    """Count the rules that test just an address and its data bit, with the right effect. Each action has one."""
    optimal = set()
    for rule in alcs.to_document(population)["rules"]:
        *inputs, _ = rule["condition"]
        address = "".join(inputs[:address_bits])
        if "#" not in address and len(inputs) - inputs.count("#") == address_bits + 1:
            answer, [action] = inputs[address_bits + int(address, 2)], rule["actions"]
            if answer != "#" and (rule["effects"][0]["symbols"][-1] == "1") == (action == int(answer)):
                optimal.add((address, answer, action))
    return len(optimal)


def measure(bench: Bench) -> Figures:
    """Times and memory are those of whole commands, once the engine is compiled."""
    bench.ours.command("compile", "acs2")
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        for name, address_bits, trials, seeds in CASES:
            for seed in seeds:
                store = alcs.open_store(path := bench.fresh("multiplexer"))
                options = "--name", "run", "--trials", trials, "--seed", seed, "--set", f"u_max={address_bits + 2}"
                learning = bench.ours.command("train", "acs2", name, *options, "--store", path)
                covering = bench.ours.command("compact", "run", "--method", "cover", "--store", path)
                learned, covered = alcs.evaluate(store, ["run", "run:cover"], trials=0)
                yield (
                    {"environment": name, "seed": seed, "all_known_at": store.sql(_FIRST_KNOWN)["trial"][0], **learning}
                    | {name: learned[name] for name in ("rules", "reliable", "knowledge")}
                    | {f"cover_{name}": value for name, value in covering.items()}
                    | {
                        "cover_rules": covered["rules"],
                        "optimal": _optimal(store.population("run:cover"), address_bits),
                    }
                )
    finally:
        os.sched_setaffinity(0, cores)
