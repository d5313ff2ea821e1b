import pytest


@pytest.fixture(autouse=True)
def _compiled_at_once(monkeypatch):
    """The interpreter runs no pass."""
    monkeypatch.setenv("PYPTO_PRO_ENGINE", "jit")
