"""Plants ordinary mistakes in a script, one at a time, by editing its syntax tree."""

import ast
import copy
import itertools
from typing import NamedTuple

TRANSFERS = {"pl.load": 2, "pl.store": 2, "pl.load_tile": 2, "pl.store_tile": 2, "pl.insert": 2, "pl.move": 2}
FILLS = ("pl.expands", "pl.fillpad", "pl.fill_index", "pl.init_output")


class Mistake(NamedTuple):
    kind: str
    node: ast.AST
    replacement: ast.AST

    def __str__(self):
        old, new = (ast.unparse(node).splitlines()[0] for node in (self.node, self.replacement))
        return f"line {self.node.lineno}, {self.kind}: `{old}` becomes `{new}`"


def expression(text):
    return ast.parse(text, mode="eval").body


def is_call(node, *names):
    return isinstance(node, ast.Call) and ast.unparse(node.func) in names


def changed(node, **fields):
    node = copy.copy(node)
    vars(node).update(fields)
    return node


def kernel_functions(tree):
    """Those that are decorated, and the helpers that they call."""
    functions = {node.name: node for node in tree.body if isinstance(node, ast.FunctionDef)}
    reached = [node for node in functions.values() if node.decorator_list]
    for function in reached:
        names = {node.id for node in ast.walk(function) if isinstance(node, ast.Name)}
        reached += [node for name, node in functions.items() if name in names and node not in reached]
    return sorted(reached, key=lambda node: node.lineno)


def dropped_masks(nodes):
    tails = {
        node.targets[0].id: node.value
        for node in nodes
        if isinstance(node, ast.Assign) and is_call(node.value, "vf.update_mask")
    }

    def full(mask):
        return ast.Call(expression("vf.create_mask"), [], mask.keywords)

    for node in nodes:
        if is_call(node, "vf.update_mask"):
            yield node, full(node)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load) and node.id in tails:
            yield node, full(tails[node.id])
        elif is_call(node, "pl.min"):
            yield node, node.args[0]
        elif isinstance(node, ast.If) and isinstance(node.test, ast.Compare) and not node.orelse:
            yield node.test, ast.Constant(True)


def dropped_valid_shapes(nodes):
    for node in nodes:
        if isinstance(node, ast.Expr) and is_call(node.value, "pl.set_validshape"):
            yield node, ast.Pass()


def offsets_of(node):
    name = ast.unparse(node.func) if isinstance(node, ast.Call) else ""
    if name in TRANSFERS:
        listed = node.args[TRANSFERS[name] :][:1]
    elif name in ("vf.load_align", "vf.store_align"):
        listed = node.args[1 if name == "vf.load_align" else 3 :][:1]
        listed += [node.args[0].right] if isinstance(node.args[0], ast.BinOp) else []
    elif name in ("pl.range", "vf.update_mask"):
        listed = node.args[:2]
    elif name == "pl.set_validshape":
        listed = node.args[1:]
    elif isinstance(node, ast.Subscript) and not isinstance(node.value, ast.Attribute):
        listed = [node.slice]
    else:
        listed = []
    items = [item for one in listed for item in getattr(one, "elts", [one])]
    return [item for item in items if not isinstance(item, ast.Slice)]


def offsets_off_by_one(nodes):
    for node in nodes:
        for offset in offsets_of(node):
            for operator in (ast.Add(), ast.Sub()):
                yield offset, ast.BinOp(offset, operator, ast.Constant(1))


def arguments_named(prefix, nodes):
    """Also those that a helper takes by position."""
    helpers = {node.name: node.args.args for node in nodes if isinstance(node, ast.FunctionDef)}
    found = []
    for call in nodes:
        if not isinstance(call, ast.Call):
            continue
        names = [parameter.arg for parameter in helpers.get(ast.unparse(call.func), [])]
        given = [*zip(names, call.args, strict=False), *((word.arg, word.value) for word in call.keywords)]
        found += [
            value for name, value in given if name.startswith(prefix) and not isinstance(value, ast.Name)
        ]
    return sorted(found, key=lambda node: (node.lineno, node.col_offset))


def neighbours(values):
    """Each takes the place of the one after it, as when a line is copied."""
    for earlier, later in itertools.pairwise(values):
        if ast.unparse(earlier) != ast.unparse(later):
            yield later, earlier


def wrong_addresses(nodes):
    addresses = arguments_named("addr", nodes)
    yield from neighbours(addresses)
    for address in addresses:
        if ast.unparse(address) != "0":
            yield address, expression(f"({ast.unparse(address)}) // 2")
    for node in nodes:
        if isinstance(node, ast.Attribute) and node.attr in ("next", "current"):
            yield node, changed(node, attr="next" if node.attr == "current" else "current")


def reused_mutex_ids(nodes):
    ids = arguments_named("mutex", nodes)
    yield from neighbours(ids)
    for listed in ids:
        if isinstance(listed, ast.List) and len(listed.elts) > 1:
            yield listed, changed(listed, elts=[listed.elts[0]] * len(listed.elts))


def missing_zeroings(nodes):
    """Whatever gives a tile its first values."""
    helpers = [node for node in nodes if isinstance(node, ast.FunctionDef)]
    constants = {
        node.targets[0].id
        for node in nodes
        if isinstance(node, ast.Assign) and is_call(node.value, "vf.full")
    }

    def stores_a_constant(call):
        return is_call(call, "vf.store_align") and (
            is_call(call.args[1], "vf.full") or ast.unparse(call.args[1]) in constants
        )

    fillers = [helper.name for helper in helpers if any(map(stores_a_constant, ast.walk(helper)))]
    for node in nodes:
        call = node.value if isinstance(node, ast.Expr) else None
        assigns_an_element = isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Subscript)
        if (
            is_call(call, *FILLS, *fillers)
            or stores_a_constant(call)
            or (assigns_an_element and isinstance(node.value, ast.Constant))
        ):
            yield node, ast.Pass()
        elif is_call(node, "pl.matmul", "pl.matmul_mx"):
            factors = node.args[: 3 if is_call(node, "pl.matmul") else None]
            again = expression(ast.unparse(node.args[0]).replace(".next()", ".current()"))
            function = expression(f"{ast.unparse(node.func)}_acc")
            yield node, changed(node, func=function, args=[factors[0], again, *factors[1:]])


KINDS = {
    "dropped mask": dropped_masks,
    "dropped valid shape": dropped_valid_shapes,
    "off by one": offsets_off_by_one,
    "wrong address": wrong_addresses,
    "reused mutex id": reused_mutex_ids,
    "missing zeroing": missing_zeroings,
}


def mistakes(tree):
    statements = [statement for function in kernel_functions(tree) for statement in function.body]
    nodes = [*kernel_functions(tree), *(node for statement in statements for node in ast.walk(statement))]
    found = [Mistake(kind, *pair) for kind, find in KINDS.items() for pair in find(nodes)]
    return sorted(found, key=lambda mistake: (mistake.node.lineno, mistake.node.col_offset))


def with_mistake(tree, mistake):
    """The script's source."""
    return ast.unparse(copy.deepcopy(tree, {id(mistake.node): mistake.replacement}))
