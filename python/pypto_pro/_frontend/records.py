"""Structs, arrays and named tuples."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from pypto_pro._dtypes import DataType, is_storage_only
from pypto_pro._errors import (
    InvalidArgument,
    InvalidOperation,
    InvalidType,
    InvalidVal,
    NotSupported,
    OutOfRange,
)
from pypto_pro._frontend.context import Context, Domain
from pypto_pro._frontend.values import (
    ArrayField,
    Items,
    LocalArray,
    Record,
    RecordArray,
    constant_of,
    describe,
    dtype_of,
    is_scalar,
    plain,
)
from pypto_pro._record_layout import Field, RecordLayout
from pypto_pro._rejections import ParserSyntaxError, ParserTypeError, UnsupportedFeatureError, suggestion

# The vendor's toolchain turns a struct into C++.
_RESERVED_NAMES = """alignas alignof asm auto bool case catch char const constexpr decltype default delete do
    double enum explicit export extern false float friend goto inline int long mutable namespace new noexcept
    nullptr operator private protected public register short signed sizeof static struct switch template this
    throw true typedef typeid typename union unsigned using virtual void volatile class for if else while
    break continue return try and or not xor"""
_RESERVED = frozenset(_RESERVED_NAMES.split())
_MAX_BYTES = 1 << 20


def make_items(
    context: Context, items: Iterable[Any], names: tuple[str, ...] = (), *, is_list: bool = False
) -> Items:
    made = Items.of(items, names, is_list=is_list)
    if made.holds_tiles:
        made.mark = context.mark()
    return made


def make_tuple(context: Context, args: list[Any], fields: dict[str, Any]) -> Items:
    if args or not fields:
        context.reject(
            ParserSyntaxError, InvalidArgument, "pl.make_tuple takes one or more fields, all by keyword"
        )
    return make_items(context, list(fields.values()), tuple(fields))


def _layout(context: Context, form: str, args: list[Any], fields: dict[str, Any]) -> RecordLayout:
    if len(args) != 1 or not isinstance(args[0], str) or not fields:
        start = "count, " if form == "struct_array" else ""
        context.reject(
            ParserSyntaxError,
            InvalidArgument,
            f'write pl.{form}({start}"Name", field=value, ...), with at least one field',
        )
    for name in _RESERVED.intersection([args[0], *fields]):
        context.reject(
            ParserSyntaxError, InvalidVal, f"`{name}` is a C++ keyword, so it cannot name a struct or a field"
        )
    declared = []
    for name, initial in fields.items():
        is_array = isinstance(initial, (tuple, list)) and not getattr(initial, "names", ())
        items = [plain(item) for item in initial] if is_array else [initial]
        if not items or not all(map(is_scalar, items)) or len({dtype_of(item) for item in items}) > 1:
            context.reject(
                ParserSyntaxError,
                InvalidType,
                f"the field `{name}` cannot hold {describe(initial)}",
                "a field is a scalar, or a list of scalars of one dtype; pl.make_tuple holds anything",
            )
        declared.append((name, dtype_of(items[0]), len(items) if is_array else None))
    return RecordLayout.of(args[0], declared)


def make_struct(context: Context, args: list[Any], fields: dict[str, Any]) -> Record:
    fields = {name: as_list(context, value) for name, value in fields.items()}
    layout = _layout(context, "struct", args, fields)
    record = Record(context.emit("record.new", layout.size), layout)
    for name, initial in fields.items():
        write_field(context, record, name, initial)
    return record


def make_struct_array(context: Context, args: list[Any], fields: dict[str, Any]) -> RecordArray:
    length = constant_of(args[0]) if args else None
    if not isinstance(length, int) or isinstance(length, bool) or length < 1:
        context.reject(
            ParserSyntaxError,
            InvalidVal,
            "pl.struct_array starts with its length, a compile-time integer of at least 1",
        )
    fields = {name: as_list(context, value) for name, value in fields.items()}
    layout = _layout(context, "struct_array", args[1:], fields)
    if length * layout.size > _MAX_BYTES:
        context.unsupported(f"this struct array is larger than the limit of {_MAX_BYTES} bytes")
    array = RecordArray(context.emit("record.new", length * layout.size), layout, length)
    loop = context.builder.add_for(*map(context.lower, (0, length, 1)))
    with context.inside(loop):
        record = element(context, array, context.builder.counter(loop))
        for name, initial in fields.items():
            write_field(context, record, name, initial)
    return array


def make_array(context: Context, name: str | None, args: list[Any], keywords: dict[str, Any]) -> LocalArray:
    """`name` is the one that the call is assigned to."""
    context.require_kernel_code("pl.array")
    if len(args) != 1 or keywords.keys() != {"dtype"}:
        context.reject(ParserSyntaxError, InvalidArgument, "write pl.array(size, dtype=...)")
    length, dtype = constant_of(args[0]), keywords["dtype"]
    if type(length) is not int or length < 1:
        context.reject(
            ParserSyntaxError,
            InvalidVal if type(length) is int else InvalidType,
            f"the size of a pl.array must be a positive compile-time integer, not {describe(length)}",
        )
    if not isinstance(dtype, DataType) or is_storage_only(dtype):
        context.reject(
            ParserSyntaxError, InvalidType, f"a pl.array needs the dtype of a scalar, not {describe(dtype)}"
        )
    if name is None:
        context.reject(
            ParserSyntaxError,
            InvalidOperation,
            "the result of pl.array must be assigned to a name",
            "write `name = pl.array(size, dtype=...)`",
        )
    field = Field(name, dtype, length, 0)
    if length * field.width > _MAX_BYTES:
        context.unsupported(f"this array is larger than the limit of {_MAX_BYTES} bytes")
    storage = context.emit("array.new", length * field.width)
    context.builder.set_name(storage, name)
    return LocalArray(storage, field)


def _field(context: Context, record: Record, name: str, older: Any) -> Field:
    fields = record.layout.fields
    if name not in fields:
        context.reject(
            older,
            InvalidVal,
            f"{record.layout.name} has no field `{name}`",
            suggestion(name, fields) or f"it has {', '.join(fields)}",
        )
    return fields[name]


def read_field(context: Context, record: Record, name: str) -> Any:
    field = _field(context, record, name, UnsupportedFeatureError)
    if field.length is not None:
        return ArrayField(record.value, field)
    return context.emit("record.get", record, field.offset, field.dtype)


def as_list(context: Context, value: Any) -> Any:
    """The elements of an array field; anything else as it is."""
    if not isinstance(value, ArrayField):
        return value
    return Items.of(element(context, value, index) for index in range(value.field.length or 0))


def _require_writable(context: Context) -> None:
    """A vector function runs later, on the V pipe, with a copy of its arguments. Threads take no structs."""
    if context.domain is not Domain.KERNEL:
        context.reject(
            ParserSyntaxError,
            NotSupported,
            f"a struct's field cannot be assigned inside {context.domain.value}, which only has a copy of the struct",
            "assign it in the kernel or in a plain helper; for a value that changes here, use a local name",
        )


def write_field(context: Context, record: Record, name: str, value: Any) -> None:
    _require_writable(context)
    field = _field(context, record, name, ParserTypeError)
    if field.length is None:
        context.emit("record.set", record, field.offset, field.dtype, value)
        return
    items = as_list(context, value)
    if not isinstance(items, (tuple, list)) or len(items) != field.length:
        context.reject(
            ParserSyntaxError,
            InvalidVal,
            f"`{name}` is an array of {field.length}, so it cannot be assigned {describe(value)}",
        )
    for index, item in enumerate(items):
        write_element(context, ArrayField(record.value, field), index, item)


def _offset(context: Context, index: Any, length: int, size: int, first: int = 0) -> Any:
    index = constant_of(index)
    if isinstance(index, int):
        if not 0 <= index < length:
            context.reject(ParserSyntaxError, OutOfRange, f"index {index} is outside an array of {length}")
        return first + index * size
    scaled = context.emit("scalar.mul", context.emit("index.check", index, None, length), size)
    return context.emit("scalar.add", scaled, first) if first else scaled


def element(context: Context, array: RecordArray | ArrayField, index: Any) -> Any:
    if isinstance(array, RecordArray):
        size = array.layout.size
        return Record(
            context.emit("record.at", array.value, _offset(context, index, array.length, size), size),
            array.layout,
        )
    field = array.field
    return context.emit(
        "record.get",
        array.value,
        _offset(context, index, field.length or 0, field.width, field.offset),
        field.dtype,
    )


def write_element(context: Context, array: ArrayField, index: Any, value: Any) -> None:
    _require_writable(context)
    field = array.field
    context.emit(
        "record.set",
        array.value,
        _offset(context, index, field.length or 0, field.width, field.offset),
        field.dtype,
        value,
    )
