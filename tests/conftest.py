import os

import pytest
from hypothesis import HealthCheck, settings

from support import missing_packages, same_bits, table_coverage

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    same_bits.add_options(parser)


def pytest_configure(config):
    config.pluginmanager.register(missing_packages)
    if config.option.record_bits or config.option.compare_bits:
        config.pluginmanager.register(same_bits.Bits(config))
    config.pluginmanager.register(table_coverage.Recorder(config))


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    os.environ["PYPTO_PRO_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(params=["interpreter", "jit"])
def engine(request, monkeypatch):
    monkeypatch.setenv("PYPTO_PRO_ENGINE", request.param)
    return request.param
