"""`pypto-pro run`, `ir`, `info` and `cache`."""

import json

import pytest

from pypto_pro._cli import main
from pypto_pro._jit import cache
from support.host import KERNEL_SOURCE, python, write_program


def command(*arguments, **options):
    return python("-m", "pypto_pro", *arguments, **options)


def test_run_is_like_python(tmp_path):
    folder = tmp_path / "with space"
    folder.mkdir()
    write_program(folder, "VALUE = 7", name="sibling.py")
    program = """
        import atexit, sys, sibling
        atexit.register(lambda: print(sys.modules["__main__"].sibling.VALUE))
        print(__name__, __file__, __spec__, sys.argv, sys.path[0])
        sys.exit(5)
    """
    arguments = [write_program(folder, program), "--help", "-k", "--", "x"]
    assert command("run", *arguments, status=5).stdout == python(*arguments, status=5).stdout


@pytest.mark.parametrize("program", ["def f():\n    1 / 0\nf()", "def f(:", "raise SystemExit('stopped')"])
def test_a_failure_reads_as_under_python(program, tmp_path):
    path = write_program(tmp_path, program)
    assert command("run", path, status=1).stderr == python(path, status=1).stderr


def test_tracebacks_have_none_of_our_frames(tmp_path):
    errors = command("run", write_program(tmp_path, KERNEL_SOURCE, "fill(np.zeros(1), 1)"), status=1).stderr
    assert errors.count('File "') == 1 and "InvalidType: `out`" in errors


def test_a_script_for_the_chip_and_its_children(tmp_path):
    program = """
        import torch_npu, pypto, torch
        import multiprocessing

        def launch(value):
            out = torch.zeros(1, dtype=torch.int64, device="npu:0")
            fill(out, value)
            print(out.item(), flush=True)
    """
    children = """
        if __name__ == "__main__":
            launch(0)
            for method in ("fork", "spawn"):
                child = multiprocessing.get_context(method).Process(target=launch, args=[len(method)])
                child.start()
                child.join()
    """
    assert command("run", write_program(tmp_path, program, KERNEL_SOURCE, children)).stdout == "0\n4\n5\n"


@pytest.mark.parametrize(
    "change",
    [
        "sys.stdout = io.TextIOWrapper(sys.stdout.buffer, encoding='utf-8')",
        "sys.stdout = codecs.getwriter('utf-8')(sys.stdout.detach())",
        "sys.stdout = types.SimpleNamespace(write=sys.stdout.write, flush=sys.stdout.flush)",
        "sys.stdout = None",
        "sys.stdout.close(); sys.stderr.close()",
        "sys.stderr = open(os.devnull, 'w')",
    ],
)
def test_reports_survive_what_a_script_does_to_the_streams(change, tmp_path):
    lines = "import codecs, io, os, sys, types", "fill(np.zeros(1, np.int64), 1)", change
    done = command("check", "--format", "json", write_program(tmp_path, KERNEL_SOURCE, *lines))
    assert json.loads(done.stdout)["findings"] == []
    assert done.stderr == "pypto-pro check: no findings in 1 launch\n"


def test_exit_handlers_print_where_the_script_has_chosen(tmp_path):
    program = "import atexit, sys\nsys.stdout = open('log', 'w')\natexit.register(print, 'last')"
    assert command("run", write_program(tmp_path, program), cwd=tmp_path).stdout == ""
    assert (tmp_path / "log").read_text() == "last\n"


def test_threads_that_outlive_the_script_are_watched(tmp_path):
    program = """
        import concurrent.futures, threading

        def late():
            threading.main_thread().join()
            fill(np.zeros(1, np.int64), 2)

        pool = concurrent.futures.ThreadPoolExecutor()
        pool.submit(fill, np.zeros(1, np.int64), 1).result()
        threading.Thread(target=late).start()
    """
    assert "in 2 launches" in command("check", write_program(tmp_path, KERNEL_SOURCE, program)).stderr


def test_a_forked_child_leaves_the_profile_alone(tmp_path):
    program = """
        import os, sys
        out = np.zeros(1, np.int64)
        fill(out, 1)
        until_exit, held = os.pipe()
        if os.fork() == 0:
            os.close(held)
            os.read(until_exit, 1)
            sys.exit()
        fill(out, 2)
    """
    command("profile", "--json", tmp_path / "saved.json", write_program(tmp_path, KERNEL_SOURCE, program))
    assert len(json.loads((tmp_path / "saved.json").read_text())["launches"]) == 2


@pytest.mark.parametrize(
    "arguments", [[], ["walk"], ["run"], ["run", "absent.py"], ["run", "."], ["cache", "x"]]
)
def test_wrong_usage(arguments, capsys):
    with pytest.raises(SystemExit) as stopped:
        main(arguments)
    assert stopped.value.code == 2 and "usage: pypto-pro" in capsys.readouterr().err


def test_ir_prints_each_variant_once(tmp_path):
    launches = "out = np.zeros(1, np.int64)\nfill(out, 1)\nfill(out, 2)\nprint('result', out[0])"
    program = write_program(tmp_path, KERNEL_SOURCE, launches)
    done = command("ir", program)
    assert done.stdout.count("fill") == 1 and done.stderr == "result 2\n"
    done = command("ir", "--kernel", "other", program)
    assert done.stdout == "" and "only fill" in done.stderr


def test_info_shows_the_settings_in_effect(capsys, monkeypatch):
    monkeypatch.setenv("PYPTO_PRO_THREADS", "3")
    assert main(["info"]) == 0
    assert ["threads", "3"] in map(str.split, capsys.readouterr().out.splitlines())
    monkeypatch.setenv("PYPTO_PRO_ENGINE", "fast")
    assert main(["info"]) == 2 and "PYPTO_PRO_ENGINE must be" in capsys.readouterr().out


def test_clearing_the_cache_removes_only_its_entries(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("PYPTO_PRO_CACHE_DIR", str(tmp_path))
    cache.write(cache.key_of("a"), b"code")
    strangers = {"notes.txt", "m" * 70 + ".jit", "0" * 64 + ".jit"}
    for name in strangers:
        (tmp_path / name).write_text("a model")
    assert [main(["cache", *action]) for action in ([], ["clear"], ["path"])] == [0, 0, 0]
    before, after, path = capsys.readouterr().out.splitlines()
    assert "1 entry" in before and "0 entries" in after and path == str(tmp_path)
    assert {file.name for file in tmp_path.iterdir()} == strangers
