import pytest

from alcs_db.policies import choosing, search


@pytest.fixture
def brief_search(monkeypatch):
    """A tenth of the usual search and play go into a policy, for tests that do not need the very shortest list."""
    for name in ("_EFFORT_PER_PERCEPTION", "_LEAST_EFFORT", "_MOST_EFFORT"):
        monkeypatch.setattr(search, name, getattr(search, name) // 10)
    monkeypatch.setattr(choosing, "_PLAY_STEPS", choosing._PLAY_STEPS // 10)
