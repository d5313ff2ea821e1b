// Views of global memory, and access to single elements.
#include <algorithm>
#include "ops/scalar/lanes.h"
#include "ops/simt/elements.h"

namespace pypto {
namespace {

int64_t axis_of(Call& call, int64_t rank, const char* what) {
  if (!call[1]->is_constant() || !call[1]->is_integer()) {
    reject(Older::Syntax, Newer::InvalidType, {"an index into ", what, " must be a compile-time integer"});
  }
  const int64_t axis = call.constant(1);
  if (axis < -rank || axis >= rank) {
    reject(Older::Type, Newer::OutOfRange, {what, "[", axis, "] does not exist: there are ", rank, " axes"});
  }
  call[1] = call.builder.integer(axis < 0 ? axis + rank : axis);
  return call.constant(1);
}

bool lowered_for_threads_that_choose(Call& call) {
  if (call.builder.domain() != Domain::Threads || call[0]->role == Role::Parameter) return false;
  lower_for_each_choice(
      call, call[0], [&](Value* parameter) { return call.builder.call(call.op.name, {parameter, call[1]}); });
  return true;
}

void bind_dim(Call& call) {
  const int64_t size = call.type(0).shape[axis_of(call, call.type(0).rank(), "shape")];
  if (size != kDynamic) return call.yield({call.builder.integer(size)});
  if (lowered_for_threads_that_choose(call)) return;
  call.result(Type::scalar(DType::Int64));
  call.hoist_if_invariant();
}

void bind_valid_extent(Call& call) {
  axis_of(call, call.type(0).rank(), "valid_shape");
  if (lowered_for_threads_that_choose(call)) return;
  call.result(Type::scalar(call.builder.domain() == Domain::Threads ? DType::UInt32 : DType::Int64));
}

void run_valid_extent(Exec& x) {
  int64_t extent = x.tile(0).extent(x.integer(1));
  copy_cell(x.result_type(), x.result(), reinterpret_cast<Byte*>(&extent), x.lanes);
}

Type view_type(DType dtype, const Value& shape) {
  Type type = Type::of(Kind::Tensor, dtype);
  for (const Value* size : shape.elements)
    type.shape.push_back(size->is_constant() ? size->integer : kDynamic);
  return type;
}

void bind_make_tensor(Call& call) {
  constexpr size_t kDepth = 4;
  const Type type = view_type(call.dtype(call.has(3) ? 3 : 0), *call[1]);
  if (type.shape.empty() || type.shape.size() > kMaxRank) {
    reject(Older::Syntax, Newer::InvalidShape, {"a tensor has 1 to ", kMaxRank, " axes, not ", type.rank()});
  }
  if (call.has(2)) {
    const std::vector<Value*>& strides = call[2]->elements;
    if (strides.size() != type.shape.size()) {
      reject(Older::Syntax, Newer::InvalidShape,
             {call, " got ", strides.size(), " strides for ", type.rank(), " axes"});
    }
    if (bits(type.dtype) == 4 && (!strides.back()->is_constant() || strides.back()->integer != 1)) {
      reject(Older::Syntax, Newer::InvalidArgument,
             {"the last stride of a view of ", type.dtype, " must be the constant 1"});
    }
  }
  if (call.has(2) && type.rank() > 2)
    call.note_portability({"some toolchains drop the outer strides of a view in transfers"});
  call.result(type);
  // A pipeline moves such a view from task to task, and with it all that is made from it.
  if (!call.has(kDepth)) call.hoist_if_invariant();
}

// A view with strides may well span more than its source's shape: that is how a strided array is passed.
void check_view_size(const Exec& x, int64_t elements) {
  if (x.has(2) || !x.value(0).is(Kind::Tensor) || x.value(0).role != Role::Parameter ||
      x.type(0).layout != TensorLayout::ND)
    return;
  int64_t available = 1;
  for (int64_t axis = 0; axis < x.type(0).rank(); ++axis)
    available = far_mul(available, x.tensor(0).shape[axis]);
  const int64_t wanted = far_mul(elements, bits(x.result_type().dtype)) / 8;
  const int64_t bytes = far_mul(available, width(x.dtype(0)));
  if (wanted <= bytes || bytes == 0) return;
  // Only a warning, because the kernel works if its accesses stay inside.
  x.report(Severity::Warning, kGmOutOfBounds,
           {"this view has ", wanted, " bytes, but ", x.name_of(0), " only ", bytes},
           {"give the view a shape that fits, or take the argument as a pl.Ptr"});
}

void run_make_tensor(Exec& x) {
  Tensor view{x.as<Pointer>(0)};
  int64_t dense = 1;
  for (size_t axis = x.result_type().shape.size(); axis-- > 0;) {
    view.shape[axis] = x.integers(1)[axis];
    view.stride[axis] = x.has(2) ? x.integers(2)[axis] : dense;
    dense = far_mul(dense, view.shape[axis]);
  }
  if (x.checking()) check_view_size(x, dense);
  x.result_as<Tensor>() = view;
}

void bind_window(Call& call) {
  const Type& source = call.type(0);
  Type type = view_type(source.dtype, *call[2]);
  type.layout = source.layout;
  if (source.layout == TensorLayout::NZ) {
    reject(Older::Syntax, Newer::NotSupported,
           {call, " cannot make a window of an NZ tensor, which has no strides"},
           {"give the offsets to pl.load or pl.store"});
  }
  if (call[1]->is(Kind::Tuple) && call[1]->elements.size() == 1 && source.rank() > 1)
    call[1] = call[1]->elements[0];
  for (const size_t arg : {1, 2}) {
    if (!call[arg]->is(Kind::Tuple) || std::ssize(call[arg]->elements) == source.rank()) continue;
    reject(Older::Syntax, Newer::InvalidShape,
           {"'", call.op.params[arg].spelling(), "' of ", call, " has ", call[arg]->elements.size(),
            " entries, but the tensor has ", source.rank(), " axes"});
  }
  for (const Value* size : call[2]->elements) {
    if (size->is_constant() && size->integer < 1)
      reject(Older::Syntax, Newer::InvalidShape,
             {"the sizes of a window must be positive, not ", size->integer});
  }
  call.result(type);
  call.hoist_if_invariant();
}

void run_window(Exec& x) {
  Tensor window{.start = x.tensor(0).start, .stride = x.tensor(0).stride};
  const bool is_flat = x.value(1).is(Kind::Scalar);
  int64_t first = is_flat ? x.integer(1) : 0;
  for (int64_t axis = 0; axis < x.type(0).rank(); ++axis) {
    window.shape[axis] = x.integers(2)[axis];
    if (!is_flat) first = far_add(first, far_mul(x.integers(1)[axis], window.stride[axis]));
  }
  const bool has_nibbles = bits(x.dtype(0)) == 4;
  if (has_nibbles && first % 2 != 0) {
    x.fault("misaligned",
            {"this window starts at element ", first, " of ", x.name_of(0), ", in the middle of a byte"},
            {"start it at an even element"});
  }
  window.start.offset =
      far_add(window.start.offset, has_nibbles ? first / 2 : far_mul(first, width(x.dtype(0))));
  x.result_as<Tensor>() = window;
}

// Subscripts go by the shape, so they see a window as if its rows followed each other.
void warn_if_window(Call& call) {
  static const OpDef& tensor_view = required_op("tensor_view");
  const Instr* maker = (call[0]->source != nullptr ? call[0]->source : call[0])->producer;
  if (maker == nullptr || maker->op != &tensor_view) return;
  const std::vector<int64_t>& own = call.type(0).shape;
  const std::vector<int64_t>& whole = maker->args[0]->type.shape;
  if (std::equal(own.begin() + 1, own.end(), whole.begin() + 1) ||
      std::all_of(own.begin(), own.end() - 1, [](int64_t size) { return size == 1; }))
    return;
  call.builder.remark(Severity::Warning, "ignored-argument",
                      {"a subscript goes by the window's own shape, and not by the strides of its source"},
                      {"index the source, or use pl.getval with a flat offset"});
}

void bind_make_ptr(Call& call) {
  call.result(Type::of(Kind::Pointer, call.dtype(call.has(1) ? 1 : 0)));
  call.hoist_if_invariant();
}

void bind_addptr(Call& call) {
  if (bits(call.dtype(0)) == 4) {
    reject(call.op.has(Trait::Internal) ? Older::Type : Older::Syntax, Newer::InvalidType,
           {"a Ptr to ", call.dtype(0), " cannot be moved by elements"},
           {"retype it first: pl.make_ptr(ptr, dtype=pl.DT_UINT8)"});
  }
  call.result(call.type(0));
  call.hoist_if_invariant();
}

void run_addptr(Exec& x) {
  const Pointer pointer = x.as<Pointer>(0);
  x.result_as<Pointer>() = {pointer.argument,
                            far_add(pointer.offset, far_mul(x.integer(1), width(x.dtype(0))))};
}

void run_is_null(Exec& x) {
  const Access start = x.access(Use::Reads, 0, {});
  x.result_as<bool>() = x.capacity(start) == 0 && start.start == 0;
}

void bind_set_stride(Call& call) {
  if (call[1]->elements.size() != 2) {
    reject(Older::Syntax, Newer::InvalidShape,
           {call, " needs [row_step, col_step], not ", describe(*call[1])});
  }
}

void run_set_stride(Exec& x) {
  x.tensor(0).has_steps = true;
  x.tensor(0).steps = {x.integers(1)[0], x.integers(1)[1]};
}

void check_container(Call& call) {
  if (call.builder.domain() == Domain::Registers) {
    reject(Older::Syntax, Newer::NotSupported, {"elements cannot be accessed inside a vector function"},
           {"load a register with vf.load_align(tile, offset)"});
  }
  if (!call[0]->is(Kind::Tile) && !call[0]->is(Kind::Tensor)) {
    reject(Older::Type, Newer::InvalidType,
           {"only a Tensor or a Vec tile has elements, not ", describe(*call[0])});
  }
  if (is_storage_only(call.dtype(0))) {
    reject(Older::Syntax, Newer::InvalidType,
           {"elements of ", call.dtype(0), " cannot be accessed one by one"},
           {"view the same bytes as DT_UINT8"});
  }
  if (call[0]->is(Kind::Tensor)) return;
  call.require_space(0, MemorySpace::Vec);
  call.require_side(Side::Vector);
}

// The flat index of `container[indices]`, by the declared shape.
Value* flat_index(Call& call, const Args& indices) {
  const int64_t rank = call.type(0).rank();
  if (std::ssize(indices) != rank) {
    reject(indices.size() == 1 ? Older::Syntax : Older::Type, Newer::InvalidShape,
           {describe(*call[0]), " needs ", rank, " indices, not ", indices.size()},
           {"for a flat index use pl.getval or pl.setval"});
  }
  Builder& builder = call.builder;
  Value* flat = indices[0];
  for (int64_t axis = 1; axis < rank; ++axis) {
    Value* size = builder.call("dim", {call[0], builder.integer(axis)});
    flat = builder.call("scalar.add", {builder.call("scalar.mul", {flat, size}), indices[axis]});
  }
  return flat;
}

// The arguments are the container, then the value if `Stores`, then the indices.
template <bool Stores>
void bind_subscript(Call& call) {
  if (Stores && (call[1] == nullptr || !call[1]->is(Kind::Scalar))) {
    reject(
        Older::Syntax, Newer::InvalidType,
        {"the value of an element must be a scalar, not ", call[1] != nullptr ? describe(*call[1]) : "None"});
  }
  warn_if_window(call);
  if (call.builder.domain() == Domain::Threads)
    return call.forward(Stores ? "simt.element.set" : "simt.element.get", call.args);
  check_container(call);
  Args indices(call.args.begin() + (Stores ? 2 : 1), call.args.end());
  for (Value*& index : indices) {
    if (index == nullptr || !index->is(Kind::Scalar) || is_float(index->dtype())) {
      reject(Older::Syntax, Newer::InvalidType,
             {"an index must be an integer, not ", index != nullptr ? describe(*index) : "None"});
    }
    index = call.builder.convert(index, DType::Int64);
  }
  Args lowered{call[0], flat_index(call, indices), Stores ? call[1] : call.builder.guard};
  lowered.insert(lowered.end(), indices.begin(), indices.end());
  call.forward(Stores ? "element.write" : "element.read", lowered);
}

Span element_span(const Exec& x) { return {far_mul(x.integer(1), width(x.dtype(0))), width(x.dtype(0))}; }

void run_read(Exec& x) {
  const Access access = x.access(Use::Reads, 0, element_span(x));
  x.result_as<uint64_t>() = 0;
  if (!is_evaluated(x, 2, 0) && (x.checking() || !x.fits(access))) {
    // Python would not have come here, so this is no finding either.
    if (!x.fits(access)) return;
    Exec quiet = x;
    quiet.listener = nullptr;
    std::memcpy(x.result(), quiet.touch(access), access.span.bytes);
  } else {
    std::memcpy(x.result(), x.touch(access), access.span.bytes);
  }
  if (x.dtype(0) == DType::Bool) *x.result() = *x.result() != 0 ? 1 : 0;
}

void run_write(Exec& x) { std::memcpy(x.write(0, element_span(x)), x.cell(2), width(x.dtype(0))); }

constexpr Takes kAddress = Takes::Pointer | Takes::Tensor;
constexpr Takes kContainer = Takes::Tile | Takes::Tensor;

constexpr OpDef kOps[] = {
    {.name = "make_tensor",
     .summary = "A view at the address of a Ptr or Tensor. Strides count elements and default to dense; "
                "`dtype` reinterprets the bytes. In a pipelined kernel, `depth` makes it a buffer of that "
                "many slots, which stages hand over with the events `fwd_ids` and `bwd_ids`.",
     .params = {ignores("ptr", kAddress), integers("shape"), integers("stride").strides().optional(),
                dtype().optional(), integer("depth").optional(), integers("fwd_ids").optional(),
                integers("bwd_ids").optional()},
     .traits = kValue,
     .bind = bind_make_tensor,
     .run = run_make_tensor},
    {.name = "tensor_view",
     .summary = "A window of a Tensor, with its dtype, rank and strides. `offset` is one coordinate for each "
                "axis, or a flat count of elements.",
     .params = {ignores("tensor", Takes::Tensor), integer("offset").also(Takes::Integers), integers("shape")},
     .traits = kValue,
     .bind = bind_window,
     .run = run_window},
    {.name = "make_ptr",
     .summary = "A Ptr to the address of a Ptr or Tensor, optionally retyped.",
     .params = {ignores("ptr", kAddress), dtype().optional()},
     .traits = kValue,
     .bind = bind_make_ptr,
     .run = [](Exec& x) { x.result_as<Pointer>() = x.as<Pointer>(0); }},
    {.name = "addptr",
     .summary = "A Ptr moved by `offset` elements, as `ptr + offset`.",
     .params = {ignores("ptr", Takes::Pointer), integer("offset")},
     .traits = kValue,
     .bind = bind_addptr,
     .run = run_addptr},
    {.name = "pointer.add",
     .params = {ignores("ptr", Takes::Pointer), integer("offset")},
     .traits = kInternalValue,
     .bind = bind_addptr,
     .run = run_addptr},
    {.name = "pointer.is_null",
     .params = {ignores("ptr", kAddress)},
     .traits = kInternalValue,
     .bind = [](Call& call) { call.result(Type::scalar(DType::Bool)); },
     .run = run_is_null},
    {.name = "set_stride",
     .summary = "Replaces the step between rows, or columns, in this core's later transfers. Offsets keep "
                "the original strides.",
     .params = {ignores("tensor", Takes::Tensor), integers("stride").strides()},
     .bind = bind_set_stride,
     .run = run_set_stride},
    {.name = "dim",
     .domain = Domain::Anywhere,
     .params = {ignores("container", kContainer), anything("axis")},
     .traits = kInternalValue,
     .bind = bind_dim,
     .run = [](Exec& x) { x.result_as<int64_t>() = x.tensor(0).shape[x.integer(1)]; }},
    {.name = "valid_extent",
     .domain = Domain::Anywhere,
     .params = {ignores("tile"), anything("axis")},
     .traits = kInternalValue,
     .bind = bind_valid_extent,
     .run = run_valid_extent},

    {.name = "getval",
     .summary = "The element at a flat index of a Tensor or Vec tile.",
     .pipe = PipeType::S,
     .params = {anything("container"), integer("offset")},
     .traits = Trait::Yields,
     .bind =
         [](Call& call) {
           check_container(call);
           call.forward("element.read", {call[0], call[1], call.builder.guard});
         }},
    {.name = "setval",
     .summary = "Stores a scalar, converted as in C, at a flat index of a Tensor or Vec tile.",
     .pipe = PipeType::S,
     .params = {anything("container"), integer("offset"), scalar("value")},
     .bind =
         [](Call& call) {
           check_container(call);
           call.forward("element.write", call.args);
         }},
    {.name = "element.get",
     .domain = Domain::Anywhere,
     .params = {anything("container"), anything("indices").variadic()},
     .traits = Trait::Internal | Trait::Yields,
     .bind = bind_subscript<false>},
    {.name = "element.set",
     .domain = Domain::Anywhere,
     .params = {anything("container"), anything("value").optional(), anything("indices").variadic()},
     .traits = Trait::Internal,
     .bind = bind_subscript<true>},
    // The indices that gave the offset, where there were any, are kept for the checker.
    {.name = "element.read",
     .pipe = PipeType::S,
     .params = {reads("container", kContainer), integer("offset"), steers("guard", Takes::Scalar).optional(),
                integer("indices").variadic()},
     .traits = Trait::Internal | Trait::Yields,
     .flow = Flow::Lanewise,
     .bind = [](Call& call) { call.result(Type::scalar(call.dtype(0))); },
     .run = run_read},
    {.name = "element.write",
     .pipe = PipeType::S,
     .params = {writes("container", kContainer), integer("offset"), scalar("value"),
                integer("indices").variadic()},
     .traits = Trait::Internal,
     .flow = Flow::Lanewise,
     .bind = [](Call& call) { call.convert(2, call.dtype(0)); },
     .run = run_write},
};

const OpFamily kFamily{"memory", "Tensors, pointers and elements", kOps};

}  // namespace
}  // namespace pypto
