import gc

import numpy as np
import pytest
import torch

import pypto_pro
from support.recording import Program, on_rows


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    return Program(tmp_path_factory.mktemp("kernel"), on_rows("pl.muls(b, a, 0.1)")).module.kernel


@pytest.mark.parametrize(
    ("question", "error", "message"),
    [
        (lambda run, out: run.compare(out.copy(), out), ValueError, "was no argument of kernel"),
        (lambda run, out: run.rounding(out.copy()), ValueError, "was no argument"),
        (lambda run, out: run.why(out.tolist(), (0, 0)), TypeError, "not list"),
        (lambda run, out: run.rounding(out[:0]), ValueError, "has no element"),
        (
            lambda run, out: run.why(out, (2, 0)),
            IndexError,
            r"\(2, 0\) is outside `out`, whose shape is \(2, 64\)",
        ),
        (lambda run, out: run.why(out, (0, -65)), IndexError, "is outside"),
        (lambda run, out: run.why(out, 3), IndexError, "an int for each axis"),
        (lambda run, out: run.why(out, (0, slice(3))), TypeError, "an int for each axis"),
        (lambda run, out: run.compare(out, out.T), ValueError, r"shape \(64, 2\), but `out` has \(2, 64\)"),
        (lambda run, out: run.compare(out, 0), ValueError, "has the shape"),
        (lambda run, out: run.compare(out, out * 1j), TypeError, "real numbers"),
        (lambda run, out: run.values(1), ValueError, "line 1 never ran"),
        (lambda run, out: run.values("3"), TypeError, "a line number"),
        (lambda run, out: run.values(3, "other.py"), ValueError, "no code in other.py"),
    ],
)
def test_a_bad_question_gets_a_clear_error(kernel, question, error, message):
    x, out = np.ones((2, 2, 64), np.float32)
    with pypto_pro.recording() as run:
        kernel(x, out)
    with pytest.raises(error, match=message):
        question(run, out)
    assert run.compare(out, x * 0.1)


def test_a_recording_must_have_ended_and_have_a_launch():
    with pypto_pro.recording() as run, pytest.raises(RuntimeError, match="still open"):
        run.values(1)
    with pytest.raises(ValueError, match="no kernel was launched"):
        run.values(1)


def test_a_launch_past_the_limit_is_refused_before_it_runs(kernel):
    x, out, other = (np.ones((2, 64), np.float32) for _ in range(3))
    with pypto_pro.recording(limit=3 * x.nbytes) as run:
        for _ in range(5):
            kernel(x, out)  # from the second on, nothing changes
        with pytest.raises(MemoryError, match="past its limit of 1536"):
            kernel(x, other)
    assert (other == 1).all() and run.compare(out, x * 0.1)


def test_the_answers_outlive_the_arguments_and_hold_for_views(kernel, engine):
    x, out = torch.rand(2, 64), torch.zeros(2, 64)
    expected = x.double() * 0.1
    with pypto_pro.recording() as run:
        kernel(x, out)
    x.zero_(), out.zero_()
    del x
    gc.collect()
    assert run.compare(out, expected) and not out.any()
    assert run.compare(out.T[3::2], expected.T[3::2]) and run.compare(
        out.numpy()[::-1], expected.numpy()[::-1]
    )
    assert run.why(out.T, (5, 1)).inputs == {"x": {(1, 5)}}


def test_a_launch_that_faulted_can_be_asked_about(tmp_path):
    program = Program(tmp_path, on_rows("pl.muls(b, a, 2.0)\nif row == 1:\n    pl.trap()"))
    x, out = np.ones((2, 2, 64), np.float32)
    with pypto_pro.recording() as run, pytest.raises(pypto_pro.KernelFault):
        program.module.kernel(x, out)
    assert run.compare(out, x * 2).unexplained.sum(1).tolist() == [0, 64]
