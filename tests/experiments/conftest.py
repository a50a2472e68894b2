import pytest

from alcs_db.experiments import report


@pytest.fixture
def render_only(monkeypatch):
    """Call this with the figures of a report that a test reads. The others are built, but their files stay empty."""

    def choose(*names):
        save_figure = report.save_figure
        monkeypatch.setattr(
            report,
            "save_figure",
            lambda figure, path: save_figure(figure, path) if path.name in names else path.touch(),
        )

    return choose
