from pathlib import Path

import pytest

from support.terminal import debugging

SCRIPTS = Path(__file__).with_name("scripts")
ROWS, THREADS, CUBE, TROUBLES = (SCRIPTS / f"{name}.py" for name in ("rows", "threads", "cube", "troubles"))


def line(script, text):
    (number,) = [number for number, source in enumerate(script.read_text().splitlines(), 1) if text in source]
    return number


def statement(answer):
    """The one that the debugger stands before."""
    return answer.rpartition("-> ")[2]


def functions(backtrace):
    return [row.rpartition(")")[0].rpartition(")")[2].rstrip("(") for row in backtrace.splitlines()[::2]]


def test_stepping_into_over_and_out_of_calls():
    with debugging(ROWS) as ask:
        assert statement(ask.read()).startswith("block = pl.TileType")
        assert statement(ask(f"until {line(ROWS, 'pl.load')}")) == "pl.load(source, x, [first, 0])"
        assert statement(ask("n")) == "process(target, source)"
        assert statement(ask("s")) == "factor = 2.0"
        assert statement(ask("")) == "scale(target, source, factor)"
        assert statement(ask("s")) == "mask = vf.update_mask(40)"
        assert functions(ask("bt")) == ["kernel", "process", "scale"]
        assert statement(ask("up 2")) == "process(target, source)"
        assert ask("p first") == "0"
        assert "oldest frame" in ask("up")
        assert statement(ask("down 2", "r")) == "pl.store(y, target, [first, 0])"
        assert statement(ask("n", "n", "n", "n", "n")) == "pl.store(y, target, [first, 0])"
        assert ask("p first, core") == "(4, 0)"
        assert f"{line(ROWS, 'pl.store'):4}  ->" in ask("list")
        assert ask("c") == "the result is right"
        assert ask.status() == 0


def test_a_breakpoint_in_a_vf_function_shows_registers_masks_and_tiles():
    with debugging(ROWS) as ask:
        ask.read()
        ask(f"b {line(ROWS, 'vf.store_align')}, core == 1 and row == 1")
        for first in (2, 6):
            assert "scale()  [vector core 1]" in ask("c")
            start = (first + 1) * 64
            assert ask(f"p np.array_equal(value, np.arange(64) + {start})") == "True"
            assert ask("p scaled[39:41].tolist()") == str([2.0 * (start + 39) + 1, 0.0])
            assert ask("p mask.tolist() == [True] * 40 + [False] * 24") == "True"
            assert ask(f"p np.array_equal(source, x[{first}:{first + 2}]), factor, ROWS") == "(True, 2.0, 2)"
        assert "hit 2 times" in ask("break")
        assert ask("whatis source") == "a Vec tile [2, 64] of DT_FP32, ND, at byte 512"
        assert "mask = [1 1 1 ... 0 0 0], 40 of 64 set" in ask("args")
        assert ask("c") == "the result is right"


def test_breakpoints_can_be_ignored_disabled_changed_and_cleared():
    with debugging("-c", "break process", "-c", "ignore 1 1", "-c", "c", ROWS) as ask:
        assert statement(ask.read()).strip() == "factor = 2.0"
        assert ask("up", "display first") == "display first: 4"
        assert "vector core 1" in ask("undisplay", "condition 1 source[0, 0] > 300", "c")
        assert ask("up", "p first") == "6"
        assert "disabled" in ask("disable 1")
        assert "temporary" in ask(f"tbreak rows.py:{line(ROWS, 'pl.store')}")
        assert "Breakpoint 2" in ask("c")
        assert ask("clear 1", "break") == "No breakpoints."
        ask("quit")
        assert ask.status() == 1


def test_who_wrote_an_element():
    with debugging(ROWS) as ask:
        ask.read()
        ask(f"tbreak {line(ROWS, 'pl.store')}, first == 4", "c")
        assert ask("who y[4, 0]") == "y[4, 0] has not been written in this launch"
        answer = ask("who target[1, 39]")
        assert "vector core 0, pipe V, first = 4, row = 1" in answer
        assert "vf.store_align" in answer and answer.count("called from") == 2
        assert "first = 4" in ask("who source[1, 0]")
        assert "not been written" in ask("who target[1, 40]")
        assert "has ended" in ask("end")
        answer = ask("who y[7, -1]")
        assert "vector core 1, pipe MTE3, first = 6" in answer
        assert f"rows.py:{line(ROWS, 'pl.store')}" in answer
        assert ask("p y[7, 0]") == str(2.0 * 7 * 64 + 1)


def test_why_an_element_is_what_it_is_so_far():
    with debugging(ROWS) as ask:
        ask.read()
        ask(f"tbreak {line(ROWS, 'vf.store_align')}, core == 1 and row == 1", "c")
        answer = ask("why target[0, 5]")
        assert answer.startswith("target[0, 5] = 267.0") and answer.endswith("It depends on x[2, 5].")
        assert "has not written" in ask("why target[1, 5]") and "has not written" in ask("why y[2, 5]")
        assert "vector core 0, first = 4" in ask("why y[5, 5]") and "x[5, 5]" in ask("why y[5, 5]")
        assert "x[7, 0]" in ask("end", "why y[7, 0]")
        assert ask("c") == "the result is right"


def test_watchpoints_stop_after_each_write():
    with debugging(ROWS) as ask:
        ask.read()
        assert ask("watch y[6, 1]") == "Watchpoint 1 on y[6, 1]"
        ask(f"until {line(ROWS, 'pl.load')}", "watch target[1, 2], target[1, 2] > 0")
        answer = ask("c")
        assert "target[1, 2] was 0.0, and this statement has written 133.0" in answer
        assert statement(answer).startswith("vf.store_align") and ask("p row") == "1"
        answer = ask("c")
        assert "y[6, 1] was 0.0, and this statement has written 771.0" in answer
        assert statement(answer).startswith("pl.store") and "[vector core 1]" in answer
        assert ask("c") == "the result is right"
    with debugging(THREADS) as ask:
        ask.read()
        assert "[vector core 0, thread 7]" in ask("watch y[135]", "c")


def test_threads():
    with debugging(THREADS) as ask:
        ask.read()
        assert "[vector core 1, thread 35]" in ask(
            f"tbreak {line(THREADS, 'if t % 2')}, block == 1 and thread == 35", "c"
        )
        assert ask("p t, i, value") == "(35, 99, 1099)"
        assert ask("lanes value").splitlines() == [f"thread {t}: {1064 + t}" for t in range(32, 64)]
        # A step passes over the branch that only other threads take.
        assert statement(ask("s")) == "y[i] = -value"
        assert "not at this statement" in ask("thread 36")
        assert ask("thread 37", "p i") == "101"
        assert "thread 40]" in ask("tbreak squared, value == 1232", "c")
        assert functions(ask("bt")) == ["kernel", "body", "squared"]
        assert ask("n", "p product") == str(1232**2)
        assert "vector core 0, thread 7, i = 135" in ask("end", "who y[135]")
        assert ask("c") == "the result is right"


def test_tiles_in_fractal_layouts_are_shown_in_logical_order():
    with debugging("-c", f"until {line(CUBE, 'pl.store')}", CUBE) as ask:
        ask.read()
        for tile, expected in [
            ("a", "A"),
            ("a_l1", "A"),
            ("b_l1", "B"),
            ("left", "A"),
            ("right", "B"),
            ("acc", "A @ B"),
        ]:
            assert ask(f"p np.array_equal({tile}, {expected})") == "True", tile
        assert "cube core 0, pipe M\n" in ask("who acc[17, 40]")


def test_the_tiles_of_a_convolution_have_their_own_axes():
    script = SCRIPTS / "convolution.py"
    with debugging("-c", f"until {line(script, 'bar_all')}", script) as ask:
        ask.read()
        assert "valid shape [1, 2, 2, 8, 16]" in ask("p image")
        assert ask("p np.array_equal(image[0, 1], X[0, 16:, 2:].transpose(1, 2, 0))") == "True"
        assert ask("p np.array_equal(weights[0], W.transpose(2, 3, 0, 1))") == "True"
        assert "pl.load(image" in ask("who image[0, 1, 1, 7, 15]")


def test_it_stops_at_a_fault_in_the_thread_to_blame():
    with debugging("-c", "c", TROUBLES, "stray") as ask:
        shown = ask.read()
        assert "error[out-of-bounds]" in shown and "thread 37]" in shown
        assert ask("p t") == "37"
        assert "KernelFault" in ask("c")
        assert ask.status() == 1


def test_a_deadlock_shows_what_each_pipe_waits_for():
    with debugging("-c", "c", TROUBLES, "hang") as ask:
        assert "error[deadlock]" in ask.read()
        pipes = {row.split()[0]: row for row in ask("pipes").splitlines()}
        assert "idle after" in pipes["MTE2"] and "pl.load" in pipes["MTE2"]
        assert "waits for" in pipes["V"] and "1 more behind it" in pipes["V"] and "sync_dst" in pipes["V"]


def test_a_core_that_polls_for_another_can_be_looked_at_and_goes_on():
    with debugging("-c", f"break {line(TROUBLES, 'x[0, 0] = 1.0')}", "-c", "c", TROUBLES, "relay") as ask:
        assert "[vector core 1]" in ask.read()
        assert [row.split(":")[0] for row in ask("cores").splitlines()] == [
            "  vector core 0",
            "> vector core 1",
        ]
        assert statement(ask("core 0")) == "poll[32](x)"
        assert "waits for other threads or cores" in ask("pipes")
        assert ask("c") == ""
        assert ask.status() == 0


def test_a_mixed_kernel_goes_from_its_cube_core_to_its_vector_cores():
    script = Path(__file__).parents[2] / "examples" / "matmul_silu.py"
    with debugging(script) as ask:
        assert "[cube core 0]" in ask.read()
        assert "[vector core 0]" in ask(f"until {line(script, 'results = ')}")
        assert "FIX  waits for cross-core event" in ask("pipes")
        assert "has not begun" in ask("core vector 1")
        assert "wait_cross_core" in statement(ask("core cube 0"))
        assert ask("c") == "silu(x @ w) agrees with NumPy"


def test_ctrl_c_stops_an_endless_kernel():
    with debugging(TROUBLES, "endless") as ask:
        ask.read()
        assert "KeyboardInterrupt" in ask.interrupt()
        # The condition tells when the kernel is under way.
        ask(f"b {line(TROUBLES, 'trips += 1')}, trips == 5 and print('under', 'way')")
        ask.press("c\n")
        ask.read("under way\r\n")
        assert "endless()" in ask.interrupt()
        assert ask("p trips >= 5") == "True"
        ask.press("\x04")
        ask.read()
        assert ask.status() == 1


@pytest.fixture(scope="module")
def stopped():
    with debugging("-c", f"until {line(ROWS, 'pl.store')}", ROWS) as ask:
        ask.read()
        yield ask


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("contine", "did you mean `continue`"),
        ("jump 3", "type `help`"),
        ("p sorce", "did you mean `source`"),
        ("p", "expected an expression"),
        ("p 1 +", "SyntaxError"),
        ("p source[2, 0]", "out of bounds"),
        ("first = 3", "cannot be changed"),
        ("b 1", "in no function"),
        ("b 99999", "in no function"),
        ("b nowhere.py:3", "no file nowhere.py"),
        ("b nothing", "neither a line number nor a function"),
        ("b scale, row ==", "SyntaxError"),
        ("clear 7", "no breakpoint 7"),
        ("ignore x", "a breakpoint's number"),
        ("up many", "expected a count"),
        ("list a", "a line number"),
        ("core 5", "is not running"),
        ("thread 0", "not in a SIMT function"),
        ("who y", "expected an element"),
        ("who y[0, :]", "not a slice"),
        ("who y[8, 0]", "no element of"),
        ("who source[2, 0]", "outside the tile"),
        ("why y", "as in `why out[3, 5]`"),
        ("why y[8, 0]", "no element of"),
        ("watch", "as in `watch out[3, 5]`"),
        ("watch source[2, 0]", "outside the tile"),
        ("watch y[0, 0], first ==", "SyntaxError"),
        ("help me", "no command `me`"),
    ],
)
def test_a_bad_command_is_explained_and_the_debugger_goes_on(stopped, command, message):
    answer = stopped(command)
    assert answer.startswith("*** ") and message in answer
    assert stopped("p first + 1") == "1"


def test_arrays_windows_and_listed_tensors():
    script = SCRIPTS / "tables.py"
    with debugging("-c", f"until {line(script, 'x[0, 0] =')}", script) as ask:
        ask.read()
        assert ask("p squares, old") == "([0, 1, 4], 10)"
        assert ask("p window.tolist()") == "[[110, 11], [14, 15]]"
