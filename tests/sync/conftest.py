import pytest


@pytest.fixture(params=["1", "2"], ids="{} threads".format)
def threads(request, monkeypatch):
    monkeypatch.setenv("PYPTO_PRO_THREADS", request.param)
