// Loads and stores at any element's address, lowered to the instructions of streams.cpp.
#include "ops/vf/memory/transfers.h"

namespace pypto::vf {
namespace {

// Lowers a load whose pointer is argument 0 and whose stride, if any, makes it use the cursor.
void lower_load(Call& call, Value* stream) {
  TilePointer pointer(call);
  Value* stride = call.named("stride");
  const DType dtype = loaded_dtype(call, call.named("dtype"), pointer.dtype());
  const Address address = stride != nullptr ? pointer.at_cursor(stride, width(dtype)) : pointer.plain();
  if (stream != nullptr) {
    Value* step =
        stride != nullptr ? scaled(call.builder, stride, width(dtype)) : call.builder.integer(kRegisterBytes);
    call.builder.call("vf.stream.follow", address.with({stream, step}));
  }
  forward_load(call, address, LoadPattern::Unaligned, std::min(width(dtype), width(pointer.dtype())), dtype);
}

// The loads name their state register before their pointer.
Value* take_leading_stream(Call& call) {
  std::swap(call[0], call[1]);
  return call[1];
}

// The bytes of the first `count` lanes of the register in argument 1.
Value* leading_bytes(Call& call, Value* count) {
  Builder& builder = call.builder;
  const int64_t lanes = kRegisterBytes / width(call.dtype(1));
  if (!count->is_constant()) {
    builder.call("vf.check.count", {count, builder.integer(lanes)});
  } else if (count->integer < 0 || count->integer > lanes) {
    refuse({call, " cannot store ", count->integer, " elements from a register of ", lanes});
  }
  return scaled(builder, count, width(call.dtype(1)));
}

void bind_store(Call& call) {
  TilePointer pointer(call);
  if (pointer.dtype() != call.dtype(1)) {
    call.note_portability({call, " of a ", call.dtype(1), " register to a ", pointer.dtype(), " tile"},
                          {"use vf.bit_cast first"});
  }
  Value* bytes = call.has(2) ? leading_bytes(call, call[2]) : call.builder.integer(kRegisterBytes);
  call.builder.call("vf.write.leading", pointer.at_cursor(bytes, 1).with({call[1], bytes}));
}

// For calls that start with the pointer, the source and the state register.
void append(Call& call, const Address& address, Value* bytes, int64_t alignment) {
  Builder& builder = call.builder;
  Value* held = builder.call("vf.stream.extend", address.with({call[2], bytes, builder.integer(alignment)}));
  builder.call("vf.write.stream", address.with({call[2], bytes, held, call[1]}));
}

Address beyond_cursor(Call& call, Value* bytes) {
  Address address = TilePointer(call).at_cursor();
  address.bytes = sum(call.builder, address.bytes, bytes);
  return address;
}

void bind_squeeze_store(Call& call) {
  const std::vector<Value*> taken = call.builder.call(required_op("vf.squeeze.take"), {}, {});
  append(call, beyond_cursor(call, taken[0]), taken[1], 1);
}

void bind_mask_store(Call& call) {
  TilePointer pointer(call);
  if (width(pointer.dtype()) != 2 && width(pointer.dtype()) != 4) {
    refuse({call, " stores a mask to a tile of 16 or 32 bits, not of ", pointer.dtype()});
  }
  Value* bytes = call.builder.integer(width(call.dtype(1)) <= 2 ? kMaskBytes / 2 : kMaskBytes / 4);
  append(call, pointer.at_cursor(bytes, 1), bytes, bytes->integer);
}

void bind_stream_store(Call& call) {
  Builder& builder = call.builder;
  Value* stride = call[3];
  if (call[1]->is(Kind::Mask)) return bind_mask_store(call);
  if (stride == nullptr) {
    call.note_portability({"the newer toolchain has no ", call, " without a count"},
                          {"there it is vf.squeeze_store_unalign"});
    return bind_squeeze_store(call);
  }
  TilePointer pointer(call);
  const int64_t alignment = std::min(width(call.dtype(1)), width(pointer.dtype()));
  if (is_address_register(stride)) {
    Value* whole = builder.integer(kRegisterBytes);
    append(call, beyond_cursor(call, bytes_of(stride)), whole, alignment);
    if (is_set(call[4])) builder.assign(bytes_of(stride), sum(builder, bytes_of(stride), whole));
    return;
  }
  if (!is_set(call[4]))
    refuse({call, " with a count needs post_update=True"}, {"the stream always moves its cursor"});
  Value* bytes = leading_bytes(call, pointer.linear(stride));
  append(call, pointer.at_cursor(bytes, 1), bytes, alignment);
}

// `beyond` is how far past the address the stream should have ended, where the call says.
void flush(Call& call, const Address& address, Value* beyond) {
  Builder& builder = call.builder;
  const std::vector<Value*> held =
      builder.call(required_op("vf.stream.close"), address.with({call[1], beyond}), {});
  builder.call("vf.write.held", {address.tile, builder.integer(0), held[0], call[1], held[1]});
}

void bind_squeeze_post(Call& call) { flush(call, TilePointer(call).at_cursor(), nullptr); }

void bind_post(Call& call) {
  Value* stride = call[2];
  if (is_address_register(stride) && call.has(3))
    refuse({call, " takes no post_update with an address register"});
  if (stride == nullptr || is_address_register(stride)) return bind_squeeze_post(call);
  TilePointer pointer(call);
  Value* bytes = scaled(call.builder, pointer.linear(stride), width(pointer.dtype()));
  if (is_set(call[3])) flush(call, pointer.at_cursor(bytes, 1), call.builder.integer(0));
  else flush(call, pointer.at_cursor(), bytes);
}

constexpr Param kStream = updates("align_reg ureg", Takes::State);
constexpr Param kPostUpdate = flag("post_update").keyword().optional();
constexpr Param kResultDType = dtype().keyword().optional();
constexpr Param kUnusedStride = integer("repeat_stride").keyword().optional();

constexpr OpDef transfer(std::string_view name, std::string_view summary, Params params, void (*bind)(Call&),
                         Trait traits = Trait::None) {
  return {.name = name,
          .summary = summary,
          .domain = Domain::Registers,
          .params = params,
          .dtypes = kTransferTypes,
          .traits = traits,
          .bind = bind};
}

constexpr OpDef kOps[] = {
    transfer(
        "vf.load",
        "Loads a whole register from any element's address. With `stride` it loads at the pointer's cursor "
        "and advances that. `post_update`, `repeat_stride` and `count` have no effect.",
        {kSourceTile, integer("stride").optional(), kPostUpdate, kUnusedStride,
         integer("count").keyword().optional(), kResultDType},
        [](Call& call) { lower_load(call, nullptr); }, Trait::Yields),
    transfer(
        "vf.store",
        "Stores the first `count` lanes (all if omitted) at the pointer's cursor, and always advances that, "
        "so two calls append. `post_update` and `repeat_stride` have no effect.",
        {kTargetTile, reg("src"), integer("count").optional(), kPostUpdate, kUnusedStride}, bind_store),
    transfer(
        "vf.load_unalign_pre", "Primes a state register for unaligned loads that start at this pointer.",
        {kStream, kSourceTile},
        [](Call& call) {
          Value* stream = take_leading_stream(call);
          call.builder.call("vf.stream.prime", TilePointer(call).plain().with({stream}));
        },
        Trait::IgnoresUnknownKeywords),
    transfer(
        "vf.load_unalign",
        "Loads a whole register through a primed state register. With `stride` it loads at the pointer's "
        "cursor and advances that.",
        {kStream, kSourceTile, integer("stride").optional(), kPostUpdate, kResultDType},
        [](Call& call) {
          call.note_portability({"some toolchains cannot build ", call});
          lower_load(call, take_leading_stream(call));
        },
        Trait::Yields | Trait::IgnoresUnknownKeywords),
    transfer("vf.store_unalign",
             "Appends the first `stride` lanes of a register, or one bit for each lane of a mask, at the "
             "pointer's cursor. Bytes after the last 32-byte boundary wait in `align_reg` for "
             "`vf.store_unalign_post`.",
             {kTargetTile, reads("src", Takes::Register | Takes::Mask), kStream,
              anything("stride").optional(), flag("post_update").optional()},
             bind_stream_store),
    transfer(
        "vf.store_unalign_post",
        "Writes the bytes that wait in `align_reg`. With `post_update` the cursor then moves by `stride`.",
        {kTargetTile, kStream, anything("stride").optional(), flag("post_update").optional()}, bind_post,
        Trait::IgnoresUnknownKeywords),
    transfer("vf.squeeze_store_unalign",
             "Appends the lanes that the last recording `vf.squeeze` kept, AR bytes past the pointer, and "
             "adds their size to AR.",
             {kTargetTile, reg("src"), kStream}, bind_squeeze_store),
    transfer("vf.squeeze_store_unalign_post",
             "Writes the bytes that squeeze stores left waiting in `align_reg`.", {kTargetTile, kStream},
             bind_squeeze_post),
};

const OpFamily kFamily{"vf", "Unaligned loads and stores", kOps};

}  // namespace
}  // namespace pypto::vf
