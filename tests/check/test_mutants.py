"""Takes each synchronisation out of the examples in turn. The checker must name every loss that matters."""

import ast
import contextlib
import io
import pathlib
import re
import runpy

import pytest

import pypto_pro
import pypto_pro.language as pl

FOLDER = pathlib.Path(__file__).parents[2] / "examples"
EXAMPLES = sorted(
    path for path in FOLDER.glob("*.py") if "@pl." in path.read_text()
)  # those that hold kernels
SYNCS = ("sync_", "_cross_core", "bar_", "mem_bar", "mutex_", "syncthreads", "threadfence")
SEEDS = range(3)
ANNOUNCER = """
def announced(ids):
    pl.printf("mutex %d\\n", ids[0])
    return ids
"""


@pytest.fixture(autouse=True)
def _examples_import_each_other(monkeypatch):
    monkeypatch.syspath_prepend(FOLDER)


def is_sync(node):
    if not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Call)):
        return False
    return any(part in ast.unparse(node.value.func) for part in SYNCS)


def event_of(statement):
    return next(
        (ast.unparse(word.value) for word in statement.value.keywords if word.arg == "event_id"), None
    )


def without(source, removes):
    class Remover(ast.NodeTransformer):
        def visit_Expr(self, node):
            return ast.Pass() if is_sync(node) and removes(node) else node

    return ast.unparse(Remover().visit(ast.parse(source)))


def with_keywords(source, replace):
    tree = ast.parse(source)
    for call in ast.walk(tree):
        if isinstance(call, ast.Call):
            call.keywords = [new for word in call.keywords for new in replace(word)]
    return ast.unparse(tree)


def unlocking(mutex):
    """Makes the group whose first id is `mutex` one without ids, even where a helper declares it."""

    def replace(word):
        if word.arg != "mutex_ids" or isinstance(word.value, ast.Constant):
            return [word]
        ids = ast.unparse(word.value)
        return (
            ast.parse(f"f(mutex_ids=None if ({ids})[0] == {mutex} else {ids}, depth=len({ids}))")
            .body[0]
            .value.keywords
        )

    return replace


def first_mutex_ids(source, folder):
    """Helpers compute them, so a copy of the example prints them."""
    if "mutex_ids" not in source:
        return []

    def replace(word):
        if word.arg != "mutex_ids" or isinstance(word.value, ast.Constant):
            return [word]
        return [ast.keyword(word.arg, ast.Call(ast.Name("announced"), [word.value], []))]

    probe = folder / "probe.py"
    probe.write_text(ANNOUNCER + with_keywords(source, replace))
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        assert is_right(probe)
    return sorted(set(map(int, re.findall(r"mutex (\d+)", printed.getvalue()))))


def mutants(source, folder):
    nodes = list(ast.walk(ast.parse(source)))
    syncs = list(filter(is_sync, nodes))
    for sync in syncs:
        yield f"line {sync.lineno}", without(source, lambda node, line=sync.lineno: node.lineno == line)
    for event in sorted(set(map(event_of, syncs)) - {None}):
        yield f"event {event}", without(source, lambda node, event=event: event_of(node) == event)
    keywords = [node for node in nodes if isinstance(node, ast.keyword)]
    for word in keywords:
        if word.arg in ("phase", "fwd_ids", "bwd_ids"):
            place = word.lineno, word.col_offset
            dropping = lambda other, place=place: [other] * ((other.lineno, other.col_offset) != place)  # noqa: E731
            yield f"{word.arg} of line {word.lineno}", with_keywords(source, dropping)
    for mutex in first_mutex_ids(source, folder):
        yield f"mutex {mutex}", with_keywords(source, unlocking(mutex))


def is_right(path, seed=None):
    """Each example compares its result with NumPy's."""
    try:
        with contextlib.nullcontext() if seed is None else pypto_pro.schedule(seed):
            runpy.run_path(str(path), run_name="__main__")
    except (AssertionError, pypto_pro.KernelFault):
        return False
    return True


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_an_example_is_silent_and_right_in_other_orders(example):
    with pypto_pro.checking() as report:
        assert is_right(example)
        assert is_right(example, seed=1)
    assert not report.findings, str(report)


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_every_mutant_that_can_go_wrong_is_reported(example, tmp_path):
    for number, (name, source) in enumerate(mutants(example.read_text(), tmp_path)):
        path = tmp_path / f"mutant_{number}.py"
        path.write_text(source)
        with pypto_pro.checking() as report:
            try:
                is_right(path)
            except pl.parser.ParserSyntaxError:
                continue  # such as bwd_ids without fwd_ids
        if not report.errors:
            assert all(is_right(path, seed) for seed in SEEDS), f"without {name}: {report}"
