"""Mutates the kernels of the examples and of the tests on their syntax trees, and makes their first launch."""

import ast
import contextlib
import copy
import functools
import inspect
import io
import random
import sys
from pathlib import Path
from unittest import mock

import pytest

import pypto_pro
from fuzz.calls import NONSENSE, NUMBERS, OPS, WILD
from fuzz.verdict import is_accident, judge
from pypto_pro.runtime._kernel import Kernel
from pypto_pro.runtime._thread_kernel import ThreadKernel
from support.simt import define

ROOT = Path(__file__).parents[2]
FOLDERS = ["cube", "language", "memory", "simt", "sync", "tile", "vf"]
SNIPPETS = [
    *(
        "return",
        "return 1",
        "break",
        "continue",
        "pass",
        "del X",
        "assert X",
        "X",
        "X = X",
        "X += X",
        "X, X = X",
    ),
    *("X[X] = X", "X.field = X", "X: int = X", "raise X", "global G", "import os", "def inner(): return X"),
    *("if X: BODY", "while X: BODY", "for X in X: BODY", "for X in pl.range(X): BODY", "with X: BODY"),
    *("with pl.section_cube(): BODY", "with pl.section_vector(): BODY", "if X:\n BODY\nelse:\n X = X"),
]
WRAPPERS = [
    *(
        "E[X]",
        "X[E]",
        "E[X:X]",
        "E[X, X]",
        "E[X:, :X]",
        "E.shape",
        "E.next()",
        "E.dtype",
        "E(X)",
        "[E, X]",
        "[*E]",
    ),
    *(
        "E + X",
        "E * X",
        "E // X",
        "E % X",
        "E / X",
        "E << X",
        "E ** X",
        "-E",
        "~E",
        "not E",
        "E < X",
        "E in X",
    ),
    *(
        "E and X",
        "E if X else X",
        "X if E else X",
        "len(E)",
        "int(E)",
        "min(E, X)",
        "f'{E}'",
        "[E for _ in X]",
    ),
]


def _is_kernel_code(function):
    text = ast.unparse(function)
    is_marked = any("pl." in ast.unparse(decorator) for decorator in function.decorator_list)
    return is_marked or (("pl." in text or "vf." in text) and "np." not in text and "@pl." not in text)


def _functions_reached(tree, entry):
    """The kernel code inside the entry, and in the functions of the module that it names."""
    functions = {node.name: node for node in tree.body if isinstance(node, ast.FunctionDef)}
    reached = [functions[entry]]
    for function in reached:
        names = sorted(
            {node.id for node in ast.walk(function) if isinstance(node, ast.Name)} & functions.keys()
        )
        reached += [functions[name] for name in names if functions[name] not in reached]
    inner = [node for function in reached for node in ast.walk(function) if isinstance(node, ast.FunctionDef)]
    return [node for node in inner if node.name != entry and _is_kernel_code(node)]


@functools.cache
def _files():
    tests = [path for folder in FOLDERS for path in sorted((ROOT / "tests" / folder).glob("test_*.py"))]
    paths = sorted((ROOT / "examples").glob("*.py")) + tests
    return [text for text in map(Path.read_text, paths) if "import torch" not in text and "@pl." in text]


class _Mutator:
    def __init__(self, rng, functions):
        self.rng = rng
        self.functions = functions
        self.function = rng.choice(functions)

    def nodes(self, kind, function=None):
        body = (function or self.function).body
        return [node for statement in body for node in ast.walk(statement) if isinstance(node, kind)]

    def name(self):
        names = [node.id for node in self.nodes(ast.Name) if isinstance(node.ctx, ast.Store)]
        return self.rng.choice(names + [argument.arg for argument in self.function.args.args] or ["pl"])

    def value(self):
        rng = self.rng
        attributes = [ast.unparse(node) for node in self.nodes(ast.Attribute)] or ["pl.DT_INT8"]
        dtype = "pl." + rng.choice([name for name in dir(pypto_pro.language) if name.startswith("DT_")])
        choices = [self.name(), self.name(), rng.choice(attributes), dtype, rng.choice(NONSENSE)]
        return f"({rng.choice([*choices, rng.choice(NUMBERS), rng.choice(WILD)])})"

    def filled(self, template, **parts):
        """Each X becomes a name or a value."""
        pieces = template.split("X")
        text = (
            "".join(piece + self.rng.choice([self.name, self.value])() for piece in pieces[:-1]) + pieces[-1]
        )
        tree = ast.parse(text)
        for node in ast.walk(tree):
            if isinstance(node, ast.Name) and node.id in parts:
                self.replace(tree, node, parts[node.id])
        return tree.body[0]

    @staticmethod
    def replace(root, old, new):
        for parent in ast.walk(root):
            for field, child in ast.iter_fields(parent):
                if child is old:
                    return setattr(parent, field, new)
                if isinstance(child, list) and old in child:
                    return child.__setitem__(child.index(old), new)

    def place(self, function):
        owner = self.rng.choice([function, *self.nodes((ast.For, ast.While, ast.If, ast.With), function)])
        return owner.body, self.rng.randrange(len(owner.body))

    def replace_expression(self):
        old = self.rng.choice(
            [node for node in self.nodes(ast.expr) if ast.unparse(node) not in ("pl", "vf")]
        )
        new = self.filled(self.rng.choice(["X", self.rng.choice(WRAPPERS)]), E=copy.deepcopy(old)).value
        self.replace(self.function, old, new)

    def replace_number(self):
        numbers = [node for node in self.nodes((ast.Constant, ast.Name)) if not ast.unparse(node).islower()]
        self.replace(
            self.function, self.rng.choice(numbers), self.filled(str(self.rng.choice(NUMBERS + WILD))).value
        )

    def change_call(self):
        call = self.rng.choice(self.nodes(ast.Call))
        arguments = self.rng.choice([call.args, call.args, call.keywords]) or call.args
        action = self.rng.choice(["swap", "drop", "repeat", "rename"])
        if action == "rename":
            prefix = ast.unparse(call.func).rpartition(".")[0].removeprefix("pl").lstrip(".")
            name = self.rng.choice([op.name for op in OPS if op.name.rpartition(".")[0] == prefix])
            call.func = self.filled(name if prefix == "vf" else f"pl.{name}").value
        elif action == "swap":
            self.rng.shuffle(arguments)
        elif action == "drop":
            arguments.remove(self.rng.choice(arguments))
        else:
            call.args.append(copy.deepcopy(self.rng.choice(call.args)))

    def move_statement(self):
        """Also into another function, which is often another domain."""
        body, index = self.place(self.function)
        statement = copy.deepcopy(body[index])
        if self.rng.random() < 0.5:
            body[index] = ast.Pass()
        body, index = self.place(self.rng.choice([self.function, *self.functions]))
        body.insert(index, statement)

    def add_statement(self):
        body, index = self.place(self.function)
        snippet = self.rng.choice(SNIPPETS)
        statement = self.filled(snippet)
        if "BODY" in snippet:
            statement.body = [body.pop(index)]
        body.insert(index, statement)

    def mutate(self):
        ways = [self.replace_expression] * 3 + [self.replace_number, self.change_call] * 2
        self.rng.choice([*ways, self.move_statement, self.add_statement])()


def _mutant(seed):
    """The text of a module that is still valid Python, and the function that launches its kernel."""
    rng = random.Random(seed)
    while True:
        tree = ast.parse(rng.choice(_files()))
        names = [node.name for node in tree.body if isinstance(node, ast.FunctionDef)]
        # A mutation may find nothing to work on, or make what is not Python.
        with contextlib.suppress(IndexError, SyntaxError, ValueError):
            entry = rng.choice([name for name in names if name == "main" or name.startswith("test_")])
            functions = _functions_reached(tree, entry)
            for _ in range(rng.choice([1, 1, 2])):
                _Mutator(rng, functions).mutate()
            text = ast.unparse(ast.fix_missing_locations(tree)) + "\n"
            compile(text, "mutant", "exec")
            return text, entry


def source(seed):
    text, entry = _mutant(seed)
    return f"{text}# Launched by {entry}()\n"


def _arguments_of(test, rng):
    """A fixture gets None, and what has a default keeps it."""
    parameters = inspect.signature(test).parameters.values()
    arguments = {parameter.name: None for parameter in parameters if parameter.default is parameter.empty}
    for mark in getattr(test, "pytestmark", []):
        if mark.name == "parametrize":
            names = mark.args[0].replace(",", " ").split() if isinstance(mark.args[0], str) else mark.args[0]
            values = rng.choice(list(mark.args[1]))
            arguments |= dict(zip(names, values if len(names) > 1 else [values], strict=False))
    return arguments


class _Launched(BaseException):
    """Carries the first launch out of a program that would go on to check its results."""


def _capture(kernel, stream, blocks, *rest, **keywords):
    raise _Launched(functools.partial(_LAUNCH, kernel, stream, min(blocks, 4), *rest, **keywords))


def _capture_grid(*arguments, **keywords):
    raise _Launched(functools.partial(_START, *arguments, **keywords))


_LAUNCH, _START = Kernel._launch, ThreadKernel._start


def check(seed):
    rng = random.Random(seed)
    text, entry = _mutant(seed)
    try:
        with (
            mock.patch.object(Kernel, "_launch", _capture),
            mock.patch.object(ThreadKernel, "_start", _capture_grid),
            # Examples import each other, and tests the benchmarks.
            mock.patch.object(sys, "path", [*sys.path, str(ROOT), str(ROOT / "examples")]),
            contextlib.redirect_stdout(io.StringIO()),
        ):
            function = define(text)[entry]
            function(**_arguments_of(function, rng))
    except _Launched as launched:
        launch = launched.args[0]
    except (Exception, pytest.fail.Exception, pytest.skip.Exception) as error:
        if is_accident(error):
            raise
        return "not launched"
    else:
        return "not launched"
    return judge(rng, launch)
