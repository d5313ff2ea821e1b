"""`pytest --pypto-pro`."""

import pytest

from support.host import python, write_program

SUITE = """
    import pypto
    import numpy as np
    import pytest
    import pypto_pro.language as pl

    Row = pl.Tensor[[1, 64], pl.DT_FP32]

    @pl.vector_function(mode="simt", max_threads=64)
    def test_threads(x):
        i = pl.simt.linear_thread_idx()
        x[0, i] = x[0, i] + x[0, i]

    @pl.jit
    def test_kernel(x: Row):
        with pl.section_vector():
            test_threads[64](x)

    @pl.jit(auto_mutex=False)
    def racy(x: Row):
        tile = pl.make_tile(pl.TileType(shape=[1, 64], dtype=pl.DT_FP32), addr=0, size=256)
        with pl.section_vector():
            pl.load(tile, x, [0, 0])
            pl.store(x, tile, [0, 0])

    @pytest.mark.soc("950")
    @pytest.mark.parametrize("value", range(4))
    @pypto.options(pass_options={})
    def test_correct(value):
        x = np.full((1, 64), value, np.float32)
        test_kernel(x)
        assert (x == 2 * value).all()

    def test_racy():
        racy(np.ones((1, 64), np.float32))
"""


@pytest.fixture
def run_pytest(tmp_path, monkeypatch):
    # By name, so that these tests also work in a checkout that is not installed.
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    plugins = ["-p", "pytest_pypto_pro", "-p", "xdist.plugin"]
    return lambda *arguments, status=0: (
        python(
            "-m", "pytest", "-q", "--strict-markers", *plugins, *arguments, cwd=tmp_path, status=status
        ).stdout
    )


def test_without_the_option_nothing_of_ours_is_imported(run_pytest, tmp_path):
    write_program(
        tmp_path, "import sys\ndef test(): assert 'pypto_pro' not in sys.modules", name="test_it.py"
    )
    assert "1 passed" in run_pytest()


def test_workers_share_one_cache(run_pytest, tmp_path, monkeypatch):
    monkeypatch.setenv("PYPTO_PRO_ENGINE", "jit")
    monkeypatch.setenv("PYPTO_PRO_CACHE_DIR", str(tmp_path / "cache"))
    write_program(tmp_path, "import pypto", name="conftest.py")
    write_program(tmp_path, SUITE, name="test_it.py")
    assert "5 passed" in run_pytest("--pypto-pro=run", "-n", "2")
    assert len(list((tmp_path / "cache").iterdir())) == 1


FINDINGS = """
    import multiprocessing

    @pl.jit
    def raises_a_flag(x: Row):
        with pl.section_vector():
            pl.system.sync_src(set_pipe=pl.PipeType.MTE2, wait_pipe=pl.PipeType.V, event_id=0)

    @pytest.mark.parametrize("again", range(2))
    def test_warning(again):
        raises_a_flag(np.ones((1, 64), np.float32))

    @pytest.fixture(scope="session")
    def pool():
        with multiprocessing.get_context("fork").Pool(1) as pool:
            yield pool

    def test_racy_child(pool):
        pool.apply(test_racy)

    def test_no_launch(pool):
        pass
"""


@pytest.mark.parametrize("workers", ["0", "2"])
def test_under_check_an_error_fails_its_test_and_each_finding_is_shown_once(run_pytest, tmp_path, workers):
    write_program(tmp_path, SUITE, FINDINGS, name="test_it.py")
    printed = run_pytest("--pypto-pro=check", "-n", workers, status=1)
    assert "2 failed, 7 passed" in printed and "FAILED test_it.py::test_racy_child" in printed
    assert printed.count("error[pipe-race]") == printed.count("warning[raised-flag]") == 1
    assert "and 1 other test" in printed.split("pypto-pro warnings")[1]


def test_under_strict_a_warning_fails_its_test(run_pytest, tmp_path):
    write_program(tmp_path, SUITE, FINDINGS, name="test_it.py")
    printed = run_pytest("--pypto-pro=strict", "-k", "not racy", status=1)
    assert "2 failed, 5 passed" in printed and printed.count("warning[raised-flag]") == 1


def test_only_checking_needs_a_recent_pluggy(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    write_program(tmp_path, "def test(): pass", name="test_it.py")
    program = """
        import pytest

        pytest.main(["-q"])  # its own plugins need today's pluggy
        marker = pytest.hookimpl
        pytest.hookimpl = lambda hookwrapper=False, tryfirst=False: marker(hookwrapper=hookwrapper, tryfirst=tryfirst)
        for option, status in (([], 0), (["--pypto-pro=run"], 0), (["--pypto-pro=check"], 4)):
            assert pytest.main(["-q", "-p", "pytest_pypto_pro", *option]) == status
    """
    assert "needs pluggy 1.2" in python(write_program(tmp_path, program), cwd=tmp_path).stderr
