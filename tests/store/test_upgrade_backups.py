"""However often an upgrade fails, it leaves one backup."""

import errno
import gzip
import os

import pytest
from samples import DATA

from alcs_db.errors import StoreError
from alcs_db.store import revisions

OLD = gzip.decompress((DATA / "stores" / "alcs0007.duckdb.gz").read_bytes())


def backups(store):
    return {path.name: path.read_bytes() for path in store.path.parent.glob("*backup*")}


@pytest.mark.parametrize(
    ("failure", "raised", "left"),
    [(OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)), StoreError, 0), (KeyboardInterrupt(), KeyboardInterrupt, 1)],
    ids=["a full disk", "a stop that leaves no time to tidy up"],
)
def test_failed_upgrades_pile_up_no_backups_and_spare_an_earlier_one(store, monkeypatch, failure, raised, left):
    def fail(_):
        raise failure

    store.path.write_bytes(OLD)
    earlier = {"alcs.alcs0007-backup.duckdb": b"of another store"}
    for name, content in earlier.items():
        store.path.with_name(name).write_bytes(content)
    with monkeypatch.context() as patch:
        patch.setattr(revisions, "migrate", fail)
        for _ in range(3):
            with pytest.raises(raised):
                store.names()
    assert (store.path.read_bytes() == OLD, len(backups(store))) == (True, 1 + left)
    assert store.names()
    assert backups(store) == earlier | {"alcs.alcs0007-backup-2.duckdb": OLD}
