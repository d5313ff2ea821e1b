#include "jit/threads/memory.h"

#include <algorithm>

#include "interp/native_threads.h"
#include "ir/control.h"
#include "jit/lanes.h"
#include "ops/simt/instructions.h"

namespace pypto::jit {
namespace {

using Odds = Emitter::Odds;

enum : uint8_t { kContainer, kOffset, kValue };

constexpr int64_t kMaxPrivateElements = 16384;
constexpr int64_t kCacheLine = 64;
constexpr int64_t kCachedTableBytes = 512 * kKiB;
constexpr int64_t kTripsAhead = 24;
constexpr int64_t kStreamBytesAhead = kKiB;
constexpr int kFetchesAtOnce = 4;

bool is_sum(const Instr& instr) {
  if (thread_op(instr) != ThreadOp::Atomic) return false;
  const auto kind = *static_cast<const AtomicKind*>(instr.plan.get());
  return (kind == AtomicKind::Add || kind == AtomicKind::Sub) &&
         !kHalves.contains(instr.args[kContainer]->dtype());
}

bool is_indexed_by_counter(const Instr& instr, const Instr& loop) {
  return thread_op(instr) == ThreadOp::Load && instr.args[kOffset] == loop.results[0];
}

// By how much `value` grows when `counter` grows by 1, as far as sums and constant factors tell.
int64_t slope(const Value& value, const Value& counter, int depth = 0) {
  if (&value == &counter) return 1;
  const Instr* made = value.producer;
  if (made == nullptr || made->lanes == nullptr || depth > 8) return 0;
  const auto of = [&](size_t arg) { return slope(*made->args[arg], counter, depth + 1); };
  if (made->lanes->name.starts_with("to_")) return of(0);
  if (made->lanes->name == "add") return far_add(of(0), of(1));
  if (made->lanes->name == "sub") return far_add(of(0), -of(1));
  return made->lanes->name == "mul"
             ? far_add(far_mul(of(0), made->args[1]->integer), far_mul(of(1), made->args[0]->integer))
             : 0;
}

}  // namespace

bool accesses_memory(const Instr& instr) {
  return thread_op(instr) == ThreadOp::Load || thread_op(instr) == ThreadOp::Store ||
         thread_op(instr) == ThreadOp::Atomic;
}

struct Memory::Site {
  const Instr& instr;
  ThreadOp op;
  Element element;
  Operand start;
  const Limit& limit;
  Label stray;
  Label done;
};

Memory::Memory(Warp& warp) : warp_(warp), e_(warp.e) {
  const Operand windows = warp.call_backs.facts();
  const std::vector<Value*>& parameters = warp.code.function.parameters;
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (parameters[i]->is(Kind::Scalar)) continue;
    const auto field = [&](Element element, size_t offset) {
      return e_.load({element}, e_.offset(windows, static_cast<int64_t>(i * sizeof(Window) + offset)), 8);
    };
    const auto limit = [&](size_t offset) {
      const Operand count = field(Element::I64, offset);
      return Limit{count, e_.resize(e_.intrinsic("umin", {count, i64(INT32_MAX)}), Element::I32, false),
                   e_.intrinsic("usub.sat", {count, i64(kWarpSize - 1)})};
    };
    const bool sums_privately = can_sum_privately(*parameters[i]);
    if (sums_privately) private_sums_.push_back(i);
    containers_[parameters[i]] = {field(Element::Pointer, offsetof(Window, start)),
                                  limit(offsetof(Window, readable)), limit(offsetof(Window, writable)),
                                  sums_privately || parameters[i]->is(Kind::Tile)};
    if (is_only_output(*parameters[i]))
      containers_[parameters[i]].streaming_mask = field(Element::I64, offsetof(Window, streaming_mask));
  }
}

bool Memory::can_sum_privately(const Value& parameter) const {
  if (!parameter.is(Kind::Tensor) || !is_integer(parameter.dtype()) || !Target::enables("private-sums"))
    return false;
  int64_t elements = 1;
  for (const int64_t size : parameter.type.shape) elements = far_mul(elements, size);
  bool is_summed = false;
  bool is_observable = false;
  walk(warp_.code.function.body, [&](const Instr& instr) {
    // A fence publishes the sums so far.
    is_observable |= thread_op(instr) == ThreadOp::Fence;
    if (std::ranges::count(instr.args, &parameter) == 0) return;
    const bool is_blind_sum = is_sum(instr) && warp_.outline.mentions(*instr.results[0]).reads.empty();
    (is_blind_sum ? is_summed : is_observable) = true;
  });
  return is_summed && !is_observable && elements <= kMaxPrivateElements;
}

// Nothing in the body reads it, or tells another block that it was written.
bool Memory::is_only_output(const Value& parameter) const {
  bool is_observable = !parameter.is(Kind::Tensor) || width(parameter.dtype()) * kWarpSize < kCacheLine;
  walk(warp_.code.function.body, [&](const Instr& instr) {
    is_observable |= thread_op(instr) == ThreadOp::Fence ||
                     (thread_op(instr) != ThreadOp::Store && std::ranges::count(instr.args, &parameter) > 0);
  });
  return !is_observable;
}

std::optional<Operand> Memory::highest_trusted_stop(const Instr& loop) {
  std::optional<Operand> highest;
  walk(loop.regions[0], [&](const Instr& instr) {
    if (!is_indexed_by_counter(instr, loop)) return;
    const Operand room =
        e_.binary("sub", containers_.at(instr.args[kContainer]).readable.count, i64(kTripsAhead));
    highest = highest ? e_.intrinsic("smin", {*highest, room}) : room;
  });
  return highest;
}

void Memory::prefetch_streams(const Instr& loop) {
  if (!Target::enables("prefetch")) return;
  walk(loop.regions[0], [&](const Instr& instr) {
    if (!is_indexed_by_counter(instr, loop) || !instr.args[kContainer]->is(Kind::Tensor)) return;
    const Operand first =
        warp_.lane_address(containers_.at(instr.args[kContainer]).start,
                           element_of(instr.args[kContainer]->dtype()), warp_.base(*loop.args[0]));
    for (const int64_t line : {0, 1}) e_.prefetch(e_.offset(first, kStreamBytesAhead + line * kCacheLine), 1);
  });
}

bool Memory::always_calls_back(const Instr& instr) const {
  return thread_op(instr) == ThreadOp::Atomic &&
         !(is_sum(instr) && containers_.at(instr.args[kContainer]).is_private);
}

void Memory::emit(const Instr& instr) {
  if (always_calls_back(instr)) return warp_.call_back(instr);
  const Container& container = containers_.at(instr.args[kContainer]);
  const ThreadOp op = thread_op(instr);
  const Site site{instr,
                  op,
                  element_of(instr.args[kContainer]->dtype()),
                  container.start,
                  op == ThreadOp::Load ? container.readable : container.writable,
                  e_.label(),
                  e_.label()};
  const Value& offset = *instr.args[kOffset];
  const Fact fact = warp_.analysis.fact(offset);
  if (warp_.is_serial() || (fact.form == Form::Uniform && op != ThreadOp::Atomic)) {
    uniform(site);
  } else if (fact.stride == 1 && op != ThreadOp::Atomic) {
    consecutive(site, warp_.base(offset));
  } else {
    const Instr* index = op == ThreadOp::Atomic && warp_.is_full ? index_load(site) : nullptr;
    if (index != nullptr && is_just_loaded(site, *index) &&
        warp_.outline.mentions(*instr.results[0]).reads.empty())
      sum_through(site, *index);
    scattered(site);
  }
  e_.jump(site.done);
  e_.place(site.stray);
  warp_.call_back(instr);
  e_.place(site.done);
}

// A store or a sum. `old` is where a sum's result goes, if it is wanted.
void Memory::write_lane(const Site& site, const Operand& offset, const Operand& value, const Operand* old) {
  const Operand address = warp_.lane_address(site.start, site.element, offset);
  if (site.op == ThreadOp::Store) return e_.store(to_stored(e_, value), address);
  const DType dtype = site.instr.args[kContainer]->dtype();
  const bool adds = *static_cast<const AtomicKind*>(site.instr.plan.get()) == AtomicKind::Add;
  const std::array operands{e_.load({site.element}, address), value};
  const Operand sum = find_inline_lanes(lane_kernel(adds ? "add" : "sub", dtype))->emit(dtype, operands);
  e_.store(is_float(dtype) ? canonical(sum, dtype) : sum, address);
  if (old != nullptr) e_.store(operands[0], *old);
}

void Memory::uniform(const Site& site) {
  const Operand offset = warp_.base(*site.instr.args[kOffset]);
  if (site.op != ThreadOp::Load || site.instr.args[kOffset] != trusted_counter)
    e_.jump_if(e_.compare("uge", offset, site.limit.count), site.stray, Odds::Unlikely);
  if (site.op == ThreadOp::Load) {
    const Instr* index = warp_.is_serial() ? index_load(site) : nullptr;
    const Instr* loop = warp_.outline.parent(site.instr);
    if (index != nullptr && loop->op == &kFor && slope(*index->args[kOffset], *loop->results[0]) == 1)
      prefetch_through(site, *index, kTripsAhead, 1);
    const Operand stored =
        e_.load({stored_element(site.element)}, warp_.lane_address(site.start, site.element, offset));
    return warp_.set(*site.instr.results[0], from_stored(e_, stored, site.element));
  }
  const Operand bits = warp_.mask();
  const Operand highest =
      e_.binary("sub", i32(kWarpSize - 1), e_.intrinsic("ctlz", {bits.shape}, &bits.shape, {bits, i1(true)}));
  const Operand* old = site.op == ThreadOp::Atomic ? &warp_.slot(*site.instr.results[0]).address : nullptr;
  write_lane(site, offset, e_.extract(warp_.get_exact(*site.instr.args[kValue]), highest), old);
}

// Fetches what the next trip of the enclosing loop will touch, if that is far away. The hardware only
// follows addresses within a page.
void Memory::prefetch(const Site& site, const Operand& address) {
  if (!site.instr.args[kContainer]->is(Kind::Tensor) || !Target::enables("prefetch")) return;
  const Instr* loop = warp_.outline.parent(site.instr);
  while (loop != nullptr && loop->op != &kFor) loop = warp_.outline.parent(*loop);
  if (loop == nullptr || warp_.form(*loop->args[2]) != Form::Uniform) return;
  const int64_t size = bits(stored_element(site.element)) / 8;
  const int64_t bytes = far_mul(slope(*site.instr.args[kOffset], *loop->results[0]), size);
  if (bytes == 0 ||
      (loop->args[2]->is_constant() && std::abs(far_mul(bytes, loop->args[2]->integer)) <= kWarpSize * size))
    return;
  const Operand next = e_.offset(address, e_.binary("mul", warp_.base(*loop->args[2]), i64(bytes)));
  for (int64_t at = 0; at < kWarpSize * size; at += kCacheLine) {
    e_.prefetch(e_.offset(next, at), 1);
  }
}

// For `table[index[k]]`, the load of `index[k]`. Otherwise null.
const Instr* Memory::index_load(const Site& site) const {
  const Instr* index = site.instr.args[kOffset]->producer;
  while (index != nullptr && index->lanes != nullptr && index->lanes->name.starts_with("to_"))
    index = index->args[0]->producer;
  const bool is_load =
      index != nullptr && thread_op(*index) == ThreadOp::Load && is_integer(index->results[0]->dtype());
  const bool is_near = is_load && warp_.outline.parent(*index) == warp_.outline.parent(site.instr);
  return is_near && site.instr.args[kContainer]->is(Kind::Tensor) && Target::enables("prefetch") ? index
                                                                                                 : nullptr;
}

// Fetches `table[index[k + ahead + i]]` for each i below `count`. Unlike a load, that holds up nothing.
void Memory::prefetch_through(const Site& site, const Instr& index, int64_t ahead, int count) {
  const Container& indices = containers_.at(index.args[kContainer]);
  const Element element = element_of(index.results[0]->dtype());
  const Operand first = e_.binary("add", warp_.base(*index.args[kOffset]), i64(ahead));
  const Label done = e_.label();
  if (index.args[kOffset] != trusted_counter) {
    e_.jump_if(e_.compare("ult", site.limit.count,
                          i64(kCachedTableBytes / width(site.instr.args[kContainer]->dtype()))),
               done);
    e_.jump_if(e_.compare("uge", first, count > 1 ? indices.readable.warp_starts : indices.readable.count),
               done, Odds::Unlikely);
  }
  const Operand start = warp_.lane_address(indices.start, element, first);
  for (int i = 0; i < count; ++i) {
    const Operand later = e_.load({element}, warp_.lane_address(start, element, i32(i)));
    e_.prefetch(warp_.lane_address(site.start, site.element, e_.resize(later, Element::I64, false)), 2);
  }
  e_.place(done);
}

void Memory::consecutive(const Site& site, const Operand& first) {
  e_.jump_if(e_.compare("uge", first, site.limit.warp_starts), site.stray, Odds::Unlikely);
  const Operand address = warp_.lane_address(site.start, site.element, first);
  const Shape shape{stored_element(site.element), kWarpSize};
  if (site.op == ThreadOp::Load) {
    prefetch(site, address);
    return warp_.set(*site.instr.results[0], from_stored(e_, e_.load(shape, address), site.element));
  }

  const Operand value = e_.broadcast(to_stored(e_, warp_.get_exact(*site.instr.args[kValue])), kWarpSize);
  const Label partial = e_.label();
  e_.jump_if(e_.compare("ne", warp_.mask(), i32(-1)), partial);
  if (const std::optional<Operand>& mask = containers_.at(site.instr.args[kContainer]).streaming_mask) {
    const Label cached = e_.label();
    e_.jump_if(e_.compare("ne", e_.binary("and", e_.cast("ptrtoint", address, Element::I64), *mask), i64(0)),
               cached);
    e_.stream(value, address, kCacheLine);
    e_.jump(site.done);
    e_.place(cached);
  }
  prefetch(site, address);
  e_.store(value, address);
  e_.jump(site.done);
  e_.place(partial);
  if (site.instr.args[kContainer]->is(Kind::Tile)) {
    // No other thread of the host shares UB, so the inactive lanes may be written back.
    e_.store(e_.select(warp_.mask_lanes(), value, e_.load(shape, address)), address);
  } else if (Target{}.isa == Isa::avx512 || bits(shape.element) >= 32) {
    e_.masked_store(value, address, warp_.mask_lanes());
  } else {
    e_.jump(site.stray);
  }
}

// Separate loads beat the gather instructions of most CPUs, and work for every width.
Operand Memory::gather(const Site& site, const Operand& offsets) {
  const Operand spilled = warp_.spill(
      warp_.is_full ? offsets : e_.select(warp_.mask_lanes(), offsets, constant(offsets.shape, 0)));
  // The next warp's elements, a few at a time so that some are always on their way.
  const Instr* index = index_load(site);
  const bool fetches_ahead = index != nullptr && warp_.analysis.fact(*index->args[kOffset]).stride == 1;
  const Element stored = stored_element(site.element);
  Operand loaded{{stored, kWarpSize}, "poison"};
  for (int lane = 0; lane < kWarpSize; ++lane) {
    if (fetches_ahead && lane % kFetchesAtOnce == 0)
      prefetch_through(site, *index, kWarpSize + lane, kFetchesAtOnce);
    const Operand offset =
        e_.load_volatile({offsets.element()}, warp_.lane_address(spilled, offsets.element(), i32(lane)));
    loaded = e_.insert(
        loaded,
        e_.load({stored}, warp_.lane_address(site.start, stored, e_.cast("zext", offset, Element::I64))),
        i32(lane));
  }
  return from_stored(e_, loaded, site.element);
}

// Whether the site's offsets still lie, one after the other, where `index` has loaded them.
bool Memory::is_just_loaded(const Site& site, const Instr& index) const {
  const Instr* parent = warp_.outline.parent(index);
  if (parent == nullptr || !index.args[kContainer]->is(Kind::Tensor) ||
      warp_.analysis.fact(*index.args[kOffset]).stride != 1 ||
      warp_.analysis.fact(*index.results[0]).range != warp_.analysis.fact(*site.instr.args[kOffset]).range)
    return false;
  const Region& region = parent->regions[0];
  const auto first = std::ranges::find(region, &index);
  const auto last = std::find(first, region.end(), &site.instr);
  return last != region.end() && std::all_of(first, last, [](const Instr* between) {
           return between->lanes != nullptr ? !accesses_memory(*between)
                                            : thread_op(*between) == ThreadOp::Load;
         });
}

// `bins[index[k]] += value`, as in a histogram. Taking each offset from memory again is
// quicker than taking it out of a vector. Falls through unless all of `index[k]` are there to be read.
void Memory::sum_through(const Site& site, const Instr& index) {
  const Container& indices = containers_.at(index.args[kContainer]);
  const DType dtype = index.results[0]->dtype();
  const Operand first = warp_.base(*index.args[kOffset]);
  const Label otherwise = e_.label();
  e_.jump_if(e_.compare("uge", first, indices.readable.warp_starts), otherwise, Odds::Unlikely);
  const Operand start = warp_.lane_address(indices.start, element_of(dtype), first);
  const Operand values = warp_.get_exact(*site.instr.args[kValue]);
  const Operand rest = e_.variable({Element::I32});
  const Label stray = e_.label();
  for (int lane = 0; lane < kWarpSize; ++lane) {
    const Operand loaded =
        e_.load({element_of(dtype)}, warp_.lane_address(start, element_of(dtype), i32(lane)));
    const Operand offset = e_.resize(loaded, Element::I64, is_signed(dtype));
    e_.store(i32(~uint32_t{0} << lane), rest);
    e_.jump_if(e_.compare("uge", offset, site.limit.count), stray, Odds::Unlikely);
    write_lane(site, offset, e_.extract(values, i32(lane)), nullptr);
  }
  e_.jump(site.done);
  e_.place(stray);
  warp_.call_back(site.instr, e_.load({Element::I32}, rest));
  e_.jump(site.done);
  e_.place(otherwise);
}

void Memory::scattered(const Site& site) {
  const Value& offset = *site.instr.args[kOffset];
  const Element width = warp_.width_for(warp_.analysis.range_at(site.instr, kOffset));
  const Operand offsets = e_.broadcast(warp_.get(offset, width), kWarpSize);
  const auto any_active = [&](const Operand& flags) {
    return e_.compare("ne", e_.binary("and", warp_.bits_of(flags), warp_.mask()), i32(0));
  };

  if (warp_.form(offset) == Form::Varying && !warp_.analysis.fact(offset).from_memory &&
      site.op != ThreadOp::Atomic) {
    // Such as row * width + column, with both made by division.
    const Operand first = e_.resize(e_.extract(offsets, i32(0)), Element::I64, true);
    const Label apart = e_.label();
    e_.jump_if(any_active(e_.compare("ne", offsets,
                                     e_.binary("add", e_.resize(first, width, true),
                                               constant_vector(width, sequence(kWarpSize))))),
               apart);
    if (width == Element::I32) e_.jump_if(e_.compare("sgt", first, i64(INT32_MAX - kWarpSize)), apart);
    consecutive(site, first);
    e_.jump(site.done);
    e_.place(apart);
  }
  const Operand limit = width == Element::I32 ? site.limit.narrow_count : site.limit.count;
  // Testing only the highest of each few lanes is cheaper, and nearly always enough.
  Operand highest = offsets;
  for (int lanes = kWarpSize / 2; lanes >= Target().vector_bytes() / 4; lanes /= 2) {
    highest = e_.intrinsic(
        "umax", {e_.shuffle(highest, sequence(lanes)), e_.shuffle(highest, sequence(lanes, lanes))});
  }
  const Label inside = e_.label();
  e_.jump_if(e_.invert(e_.any(e_.compare("uge", highest, limit))), inside, Odds::Likely);
  e_.jump_if(any_active(e_.compare("uge", offsets, limit)), site.stray, Odds::Unlikely);
  e_.place(inside);
  if (site.op == ThreadOp::Load) return warp_.set(*site.instr.results[0], gather(site, offsets));

  const Operand values = warp_.get_exact(*site.instr.args[kValue]);
  const Operand spilled_offsets = warp_.spill(offsets);
  const Operand spilled_values = values.is_vector() ? warp_.spill(values) : Operand{};
  const bool wants_old =
      site.op == ThreadOp::Atomic && !warp_.outline.mentions(*site.instr.results[0]).reads.empty();
  const Operand olds = wants_old ? e_.variable({site.element, kWarpSize}) : Operand{};
  const auto reload = [&](Element element, const Operand& lane) {
    return e_.load_volatile({element}, warp_.lane_address(spilled_offsets, width, lane));
  };
  const auto write = [&](const Operand& lane, const Operand& at) {
    const Operand value = values.is_vector()
                              ? from_stored(e_,
                                            e_.load({stored_element(site.element)},
                                                    warp_.lane_address(spilled_values, site.element, lane)),
                                            site.element)
                              : values;
    const Operand old = wants_old ? warp_.lane_address(olds, site.element, lane) : Operand{};
    write_lane(site, e_.cast("zext", at, Element::I64), value, wants_old ? &old : nullptr);
  };
  const Label written = e_.label();
  if (site.op == ThreadOp::Atomic && !wants_old) {
    const Label partial = e_.label();
    e_.jump_if(e_.compare("ne", warp_.mask(), i32(-1)), partial);
    for (int lane = 0; lane < kWarpSize; ++lane) {
      // One load for two offsets leaves more room for the sums' own loads and stores.
      const Operand word = reload(Element::I64, i32(lane));
      write(i32(lane), e_.resize(word, width, false));
      if (width == Element::I32) write(i32(++lane), e_.binary("lshr", word, i64(32)));
    }
    e_.jump(written);
    e_.place(partial);
  }
  warp_.for_each_lane([&](const Operand& lane) { write(lane, reload(width, lane)); });
  e_.place(written);
  if (wants_old) warp_.set(*site.instr.results[0], e_.load({site.element, kWarpSize}, olds));
}

}  // namespace pypto::jit
