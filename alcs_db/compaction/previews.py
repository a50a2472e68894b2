"""The rules that a compaction removed, or would remove, each beside its subsumer."""

import pyarrow as pa
import pyarrow.compute as pc

from alcs_db.compaction.knowledge import knowledge_change, stored_compaction
from alcs_db.compaction.method import Batch, Source, reference_of
from alcs_db.compaction.request import Request
from alcs_db.errors import InputError
from alcs_db.rows import Rows
from alcs_db.store.local import LocalStore


def removals(store: LocalStore, population: Source, request: Request | None) -> tuple[int, str | None, Rows]:
    """How many rules there were, what becomes of knowledge, and a row for each removed rule.

    Without a request, of a stored compaction.
    """
    if request:
        source, request = population, request.suited_to(population)
        [verdicts] = request.method.judge(batch := Batch(store, [source]), [source], request.options)
        made = request.compaction(source, verdicts)
    elif population["method"]:
        source, made = store.one(f"{population['run']}:{population['source']}"), stored_compaction(store, population)
        batch, verdicts = Batch(store, [source]), made.verdicts
    else:
        raise InputError(f"{reference_of(population)} is not a compaction.")
    rules = store.sql(
        "SELECT rule_no, condition_text AS condition, coalesce(genotype, array_to_string(actions, ' ')) AS actions, "
        "quality, experience, effect_text AS effect FROM rule WHERE population_id = ?",
        [source["population_id"]],
    ).arrow
    gone = verdicts.filter(pc.invert(verdicts["kept"]))
    own, subsumer = (rules.take(pc.index_in(gone[name], rules["rule_no"])) for name in ("rule_no", "subsumer"))
    columns = {"rule_no": gone["rule_no"], "reason": gone["reason"], "condition": own["condition"]}
    columns |= {"subsumer": gone["subsumer"], "subsumer_condition": subsumer["condition"]}
    columns |= {name: own[name] for name in ("actions", "quality", "experience", "effect")}
    return rules.num_rows, knowledge_change(batch, source, made), Rows(pa.table(columns))
