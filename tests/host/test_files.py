"""The commands lose no file of the user's, put no more in a report than it needs, and spare the terminal."""

import json
import os
import resource
import subprocess
import sys

import pytest

import pypto_pro
from pypto_pro._cli import main
from pypto_pro._text import printable
from support.host import KERNEL_SOURCE, in_forked_children, python, write_program
from support.profiling import doubling, ones

LAUNCH = "fill(np.zeros(1, np.int64), 1)"
COMMAND = ("-m", "pypto_pro")


def refusal(capsys, *arguments):
    try:
        status = main(list(map(str, arguments)))
    except SystemExit as stop:
        status = stop.code
    assert status == 2
    return capsys.readouterr().err


@pytest.fixture
def profile():
    with pypto_pro.profiling() as made:
        doubling()[None, 1](ones(8, 1024), ones(8, 1024))
    return made


@pytest.mark.parametrize("option", ["check -o", "profile --json", "profile --html", "profile --trace"])
def test_a_report_never_replaces_source(option, tmp_path, capsys):
    texts = {"script": "pass", "other.py": "pass", "notes.IPYNB": "{}", "tool": "#!/bin/sh"}
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "link.json").symlink_to("other.py")
    os.link(tmp_path / "script", tmp_path / "twin.json")
    for name in (*texts, "link.json", "twin.json"):
        assert "cannot write" in refusal(capsys, *option.split(), tmp_path / name, tmp_path / "script")
    assert {name: (tmp_path / name).read_text() for name in texts} == texts


def test_a_report_replaces_neither_the_part_nor_another_report(tmp_path, capsys):
    part, script = write_program(tmp_path, '{"extends": "950pr"}', name="part.json"), write_program(tmp_path)
    for options in (["--part", part, "--json", part], ["--html", tmp_path / "a", "--json", tmp_path / "a"]):
        assert "cannot write" in refusal(capsys, "profile", *options, script)


def test_saving_from_python_spares_source_too(profile, tmp_path):
    script = write_program(tmp_path, "pass")
    for save in (profile.save_json, profile.save_html, profile.save_trace):
        with pytest.raises(OSError, match="source file"):
            save(script)
    assert script.read_text() == "pass"


def test_a_file_is_written_whole_or_not_at_all(profile, tmp_path):
    path = write_program(tmp_path, "earlier", name="profile.json")

    def on_a_full_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
        with pytest.raises(OSError):
            profile.save_json(path)

    in_forked_children(on_a_full_disk)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "earlier")


def test_a_replaced_file_keeps_its_mode_and_its_links(profile, tmp_path):
    path, link = write_program(tmp_path, "earlier", name="profile.json"), tmp_path / "latest.json"
    path.chmod(0o600)
    link.symlink_to(path)
    profile.save_json(link)
    assert (
        link.is_symlink()
        and path.stat().st_mode & 0o777 == 0o600
        and json.loads(path.read_text())["launches"]
    )


@pytest.mark.parametrize("option", ["check --format json -o", "profile --json"])
def test_a_failed_run_keeps_the_earlier_file(option, tmp_path):
    script = write_program(tmp_path, KERNEL_SOURCE, LAUNCH, "raise KeyboardInterrupt")
    earlier = write_program(tmp_path, "baseline", name="earlier.json")
    assert "left as it was" in python(*COMMAND, *option.split(), earlier, script, status=130).stderr
    assert earlier.read_text() == "baseline"
    python(*COMMAND, *option.split(), tmp_path / "new.json", script, status=130)
    assert json.loads((tmp_path / "new.json").read_text())["launches"]


def test_a_report_may_follow_the_scripts_own_output(tmp_path):
    script = write_program(tmp_path, "print('first')")
    with open(tmp_path / "log", "w") as log:
        subprocess.run(
            [sys.executable, *COMMAND, "check", "--format=json", "-o", "/dev/stdout", script], stdout=log
        )
    first, report = (tmp_path / "log").read_text().split("\n", 1)
    assert (first, json.loads(report)["launches"]) == ("first", 0)


def test_reports_hold_the_source_of_kernels_and_helpers_alone(tmp_path):
    program = """
        import numpy as np
        import pypto_pro.language as pl
        SECRET = "above"
        def helper(out):
            out[0] = 1  # in the helper
        SECRET = "between"
        def make():
            SECRET = "around"
            @pl.jit
            def kernel(out: pl.Tensor[[2], pl.DT_INT64]):
                # in the kernel
                with pl.section_vector():
                    helper(out)
                    out[1] = 2
            return kernel  # SECRET
        make()(np.zeros(2, np.int64))  # SECRET
    """
    script, paths = write_program(tmp_path, program), {kind: tmp_path / kind for kind in ("json", "html")}
    python(*COMMAND, "profile", *(f"--{kind}={path}" for kind, path in paths.items()), script)
    stored = pypto_pro.Profile.load(paths["json"])
    stored.sources[str(script)] = script.read_text().splitlines()  # as the first release wrote it
    stored.save_html(tmp_path / "again")
    for text in (path.read_text() for path in (*paths.values(), tmp_path / "again")):
        assert "SECRET" not in text and "in the helper" in text and "in the kernel" in text


def test_a_huge_file_is_refused_unread(tmp_path, capsys):
    huge, script = tmp_path / "huge", write_program(tmp_path)
    with open(huge, "wb") as sparse:
        sparse.truncate(3 << 30)
    assert "limit of 1024 MiB" in refusal(capsys, "compare", huge, huge)
    assert "limit of 64 MiB" in refusal(capsys, "run", huge)
    for part in (huge, "/dev/zero"):
        assert "limit of 16 MiB" in refusal(capsys, "profile", "--part", part, script)


@pytest.mark.parametrize("words", ["explain", "ir SCRIPT", "check --format json SCRIPT", "run SCRIPT"])
def test_a_closed_pipe_ends_a_command_quietly(words, tmp_path):
    script = write_program(tmp_path, KERNEL_SOURCE, LAUNCH, "print(flush=True)")
    reader, writer = os.pipe()
    os.close(reader)
    arguments = [script if word == "SCRIPT" else word for word in words.split()]
    done = subprocess.run([sys.executable, *COMMAND, *arguments], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert done.returncode == (0 if "check" in words else 141) and b"Error" not in done.stderr


def test_an_ascii_terminal_gets_escapes(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    source = KERNEL_SOURCE.replace("out[0] = value", 'pl.printf("值\\n")')
    assert python(write_program(tmp_path, source, LAUNCH)).stdout == "\\u503c\n"
    assert (
        "\\u6838"
        in python(*COMMAND, "ir", write_program(tmp_path, (source + LAUNCH).replace("fill", "核"))).stdout
    )


@pytest.mark.parametrize("runner", [(), (*COMMAND, "run")], ids=["python", "run"])
@pytest.mark.parametrize("mistake", ["out[value * 9000] = 1", "out[0] = unknown"])
def test_a_message_escapes_the_control_codes_of_the_line_that_it_quotes(runner, mistake, tmp_path):
    comment = "  # 搬出\u3000一行\x1b[31m\u202e"
    source = KERNEL_SOURCE.replace("out[0] = value", mistake + comment)
    errors = python(
        *runner, write_program(tmp_path, source, LAUNCH + comment * bool(runner)), status=1
    ).stderr
    assert "搬出\u3000一行\\x1b[31m\\u202e" in errors and "\x1b" not in errors


def test_what_is_escaped():
    assert printable("a\u3000b\xa0c\u200d") == "a\u3000b\xa0c\u200d"
    assert printable("\x07\r\n\x7f\x9b\u2028\udc80") == r"\x07\r\n\x7f\x9b\u2028\udc80"
