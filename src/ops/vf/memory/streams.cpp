// The state registers of unaligned loads and stores, and the AR counter of squeeze stores.
//
// Bookkeeping and the moving of bytes are separate instructions, so that the checker can run the
// second again on its marks.
#include "ops/vf/memory/streams.h"

#include <utility>

#include "machine/core.h"
#include "numeric/mask_bits.h"
#include "ops/vf/memory/transfers.h"

namespace pypto::vf {
namespace {

// The streams that hold bytes back, with the store that left them. Kept only when checking.
struct OpenStreams {
  std::vector<std::pair<const Stream*, const Step*>> all;
};

void note_stream(const Exec& x, const Stream& stream) {
  if (!x.checking()) return;
  auto& open = x.core->attachments.get<OpenStreams>().all;
  std::erase_if(open, [&](const auto& entry) { return entry.first == &stream; });
  if (stream.held > 0) open.emplace_back(&stream, x.step);
}

void report_lost_bytes(Exec x, const Stream* only) {
  std::erase_if(x.core->attachments.get<OpenStreams>().all, [&](const auto& entry) {
    if (only != nullptr && entry.first != only) return false;
    x.step = entry.second;
    x.report(
        Severity::Error, "undefined-operation",
        {"the last ", entry.first->held, " bytes of this unaligned store never reach ", x.name_of(kTile)},
        {"end the stream with vf.store_unalign_post"});
    return true;
  });
}

void run_reset(Exec& x) {
  if (x.checking()) report_lost_bytes(x, &x.result_as<Stream>());
  x.result_as<Stream>() = {};
}

constexpr size_t kStream = kAfterAddress;

void run_prime(Exec& x) {
  if (x.listener == nullptr) return;
  const int64_t address = ub_address(x);
  x.as<Stream>(kStream).next = address + 1;
  const Access cached = x.access(Use::Reads, kTile, {byte_offset(x), -address & (kBlockBytes - 1)});
  if (x.fits(cached)) x.touch(cached);
}

void run_follow(Exec& x) {
  if (!x.checking()) return;
  int64_t& next = x.as<Stream>(kStream).next;
  const int64_t address = ub_address(x);
  if (next != address + 1 && address % kBlockBytes != 0) {
    x.report(Severity::Error, "undefined-operation",
             {"the first ", -address & (kBlockBytes - 1),
              " bytes of this load come from a state register that was not primed for this address"},
             {"call vf.load_unalign_pre with the same address first, or use vf.load"});
  }
  const int64_t step = x.integer(kStream + 1);
  next = step >= 0 && step <= kRegisterBytes ? address + step + 1 : 0;
}

int64_t stored_bytes(const Exec& x, size_t arg) {
  return std::clamp<int64_t>(x.integer(arg), 0, kRegisterBytes);
}

void run_check_count(Exec& x) {
  if (x.integer(0) >= 0 && x.integer(0) <= x.integer(1)) return;
  x.report(Severity::Error, "undefined-operation",
           {"a store of ", x.integer(0), " elements from a register of ", x.integer(1)},
           {"keep the count in 0..", x.integer(1), "; here it is clamped"});
}

// Of the `held + added` bytes that end at `end`, those after the last block boundary.
int64_t still_held(int64_t end, int64_t held, int64_t added) {
  return std::min(end & (kBlockBytes - 1), held + added);
}

// Its result is the number of bytes that were held before.
void run_extend(Exec& x) {
  auto& stream = x.as<Stream>(kStream);
  aligned_offset(x, x.integer(kStream + 2));
  const int64_t address = ub_address(x);
  if (stream.held > 0 && stream.end != address) {
    x.report(
        Severity::Error, "undefined-operation",
        {"this store starts at byte ", address, " of UB, but its state register holds bytes that end at ",
         stream.end},
        {"give each stream a state register of its own, or call vf.store_unalign_post before moving on"});
  }
  const int64_t added = stored_bytes(x, kStream + 1);
  x.result_as<int64_t>() = stream.held;
  stream.end = address + added;
  stream.held = still_held(stream.end, stream.held, added);
  note_stream(x, stream);
}

void run_put(Exec& x) {
  const int64_t added = stored_bytes(x, kStream + 1);
  const int64_t held = x.integer(kStream + 2);
  Byte* pending = x.as<Stream>(kStream).bytes;
  Byte joined[kBlockBytes + kRegisterBytes + kBlockBytes];
  std::memcpy(joined, pending, kBlockBytes);
  if (x.value(kStream + 3).is(Kind::Mask)) {
    halve_bits(joined + held, x.cell(kStream + 3), 4);
    if (added == kMaskBytes / 4) halve_bits(joined + held, joined + held, 2);
  } else {
    std::memcpy(joined + held, x.cell(kStream + 3), kRegisterBytes);
  }
  const int64_t kept = still_held(ub_address(x) + added, held, added);
  const int64_t written = held + added - kept;
  if (written > 0) std::memcpy(x.write(kTile, {far_add(byte_offset(x), -held), written}), joined, written);
  std::memcpy(pending, joined + written, kept);
}

// Its results are where the held bytes go, from the tile's start, and how many they are.
void run_close(Exec& x) {
  auto& stream = x.as<Stream>(kStream);
  if (stream.held > 0 && x.has(kStream + 1) && stream.end != far_add(ub_address(x), x.integer(kStream + 1))) {
    x.report(Severity::Error, "undefined-operation",
             {"the stream ends at byte ", stream.end,
              " of UB, which is not the address given here; the device may put its last ", stream.held,
              " bytes elsewhere"},
             {"pass the pointer that was stored through, and a stride of 0"});
  }
  x.result_as<int64_t>(0) = stream.end - stream.held - x.tile(kTile).address;
  x.result_as<int64_t>(1) = std::exchange(stream.held, 0);
  note_stream(x, stream);
}

void run_flush(Exec& x) {
  const int64_t bytes = x.integer(kStream + 1);
  if (bytes > 0) std::memcpy(x.write(kTile, {byte_offset(x), bytes}), x.as<Stream>(kStream).bytes, bytes);
}

void run_write_leading(Exec& x) {
  const int64_t offset = aligned_offset(x, width(x.dtype(kAfterAddress)));
  const int64_t bytes = stored_bytes(x, kAfterAddress + 1);
  if (bytes > 0) std::memcpy(x.write(kTile, {offset, bytes}), x.cell(kAfterAddress), bytes);
}

// A Vector core's AR register.
struct SqueezeCounter {
  int64_t stored = 0;
  std::optional<int64_t> recorded;  // by a squeeze that no store has followed yet
  bool was_cleared = false;
};

SqueezeCounter& counter(const Exec& x) { return x.core->attachments.get<SqueezeCounter>(); }

// Its results are where the squeezed bytes go, from the cursor, and how many they are.
void run_take_squeezed(Exec& x) {
  SqueezeCounter& ar = counter(x);
  if (!ar.recorded) {
    x.fault("deadlock",
            {"this store waits for a vf.squeeze to record a length, and none has since the last one"},
            {"precede each squeeze store by vf.squeeze(..., gather_mode=pl.SqueezeMode.STORE_REG)"});
  }
  if (!std::exchange(ar.was_cleared, true)) {
    x.report(Severity::Error, "uninitialized",
             {"this store appends at the AR counter, which this launch has not cleared"},
             {"call vf.clear_spr() first"});
  }
  x.result_as<int64_t>(0) = ar.stored;
  x.result_as<int64_t>(1) = *ar.recorded;
  ar.stored += *std::exchange(ar.recorded, std::nullopt);
}

void bind_one_integer(Call& call) { call.result(Type::scalar(DType::Int64)); }
void bind_two_integers(Call& call) {
  bind_one_integer(call);
  bind_one_integer(call);
}

constexpr OpDef state_register(std::string_view name, std::string_view summary) {
  return {.name = name,
          .summary = summary,
          .domain = Domain::Registers,
          .params = {dtype().keyword().optional()},
          .traits = Trait::Yields,
          .bind = [](Call& call) { call.result(stream_type()); },
          .run = run_reset};
}

// Bookkeeping does not touch the bytes that are held.
constexpr Param kBookkeeping = ignores("stream", Takes::State);

constexpr OpDef kOps[] = {
    state_register("vf.load_unalign_init",
                   "A state register for `vf.load_unalign_pre` and `vf.load_unalign`."),
    state_register("vf.unalign_reg_for_store", "An empty state register for one stream of unaligned stores."),
    {.name = "vf.clear_spr",
     .summary = "Sets AR, the count of bytes that squeeze stores have appended, to 0.",
     .domain = Domain::Registers,
     .run = [](Exec& x) { counter(x) = {.was_cleared = true}; }},
    {.name = "get_spr",
     .summary = "AR: the number of bytes that this core's squeezes have kept since `vf.clear_spr`.",
     .domain = Domain::Vector,
     .traits = kValue,
     .bind = bind_one_integer,
     .run = [](Exec& x) { x.result_as<int64_t>() = counter(x).stored + counter(x).recorded.value_or(0); }},
    lowered("vf.squeeze.record", {mask("preg"), integer("width")}, Flow::Opaque,
            [](Exec& x) { counter(x).recorded = active_count(x.cell(0), x.integer(1)) * x.integer(1); }),
    lowered("vf.squeeze.take", {}, Flow::Opaque, run_take_squeezed, bind_two_integers),
    observer("vf.stream.prime", {reads("tile"), kElementsParam, kBytesParam, kBookkeeping}, run_prime),
    observer("vf.stream.follow",
             {ignores("tile"), kElementsParam, kBytesParam, kBookkeeping, integer("step")}, run_follow),
    observer("vf.check.count", {integer("count"), integer("lanes")}, run_check_count),
    lowered(
        "vf.stream.extend",
        {ignores("tile"), kElementsParam, kBytesParam, kBookkeeping, integer("added"), integer("alignment")},
        Flow::Opaque, run_extend, bind_one_integer),
    lowered("vf.stream.close",
            {ignores("tile"), kElementsParam, kBytesParam, kBookkeeping, integer("beyond").optional()},
            Flow::Opaque, run_close, bind_two_integers),
    lowered("vf.write.stream",
            {writes("tile"), kElementsParam, kBytesParam, updates("stream", Takes::State), integer("added"),
             integer("held"), reads("src", Takes::Register | Takes::Mask)},
            Flow::Rearrange, run_put),
    lowered("vf.write.held",
            {writes("tile"), kElementsParam, kBytesParam, reads("stream", Takes::State), integer("held")},
            Flow::Rearrange, run_flush),
    lowered("vf.write.leading", {writes("tile"), kElementsParam, kBytesParam, reg("src"), integer("size")},
            Flow::Rearrange, run_write_leading),
};

const OpFamily kFamily{"vf", "State of unaligned access", kOps};

}  // namespace

Type stream_type() {
  Type type = Type::of(Kind::State);
  type.bytes = sizeof(Stream);
  type.tag = "UnalignReg";
  return type;
}

void report_load_of_held_bytes(const Exec& x, int64_t address, int64_t bytes) {
  for (const auto& [stream, step] : x.core->attachments.get<OpenStreams>().all) {
    if (address >= stream->end || address + bytes <= stream->end - stream->held) continue;
    x.report(Severity::Warning, "suspicious",
             {"this load covers ", stream->held, " bytes that the unaligned store on line ",
              x.module().at(step->instr->location).line, " still holds back, and gets what was there before"},
             {"call vf.store_unalign_post and vf.mem_bar first"});
  }
}

void report_unflushed_stores(const Exec& x) { report_lost_bytes(x, nullptr); }

}  // namespace pypto::vf
