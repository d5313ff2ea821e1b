#include "machine/exec.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "machine/launch.h"
#include "machine/livelock.h"
#include "support/variant.h"

namespace pypto {
namespace {

struct ByteRange {
  int64_t first;
  int64_t end;
};

ByteRange bytes_of_row(const Access& access, int64_t row_offset) {
  const Span& span = access.span;
  const int64_t start = far_add(far_add(access.start, span.offset), row_offset);
  const int64_t last_plane = far_mul(span.planes - 1, span.plane_pitch);
  return {far_add(start, std::min<int64_t>(last_plane, 0)),
          far_add(far_add(start, std::max<int64_t>(last_plane, 0)), span.bytes)};
}

// Where the usual access ends: one of evenly spaced rows, whose numbers are too small to overflow. For
// others, far away.
int64_t plain_end(const Access& access) {
  const Span& span = access.span;
  const int64_t every_bit = access.start | span.offset | span.bytes | span.pitch;
  if (span.row_offsets != nullptr || span.planes != 1 || static_cast<uint64_t>(every_bit) >> 40 != 0 ||
      span.rows >> 20 != 0)
    return kFarAway;
  return access.start + span.offset + (span.rows - 1) * span.pitch + span.bytes;
}

// The first touched row that leaves [0, capacity), or -1.
int64_t stray_row(const Access& access, int64_t capacity) {
  const Span& span = access.span;
  if (span.empty()) return -1;
  if (plain_end(access) <= capacity) return -1;
  const auto inside = [&](int64_t row) {
    const ByteRange extent = bytes_of_row(access, span.row_offset(row));
    return extent.first >= 0 && extent.end <= capacity;
  };
  if (span.row_offsets == nullptr && inside(0) && (span.rows == 1 || inside(span.rows - 1))) return -1;
  if (span.row_offsets == nullptr && span.row_active == nullptr) return inside(0) ? span.rows - 1 : 0;
  if (span.row_offsets != nullptr) {
    // If the lowest and the highest are inside, so are all.
    int64_t lowest = span.row_offsets[0];
    int64_t highest = lowest;
    for (const int64_t offset : std::span(span.row_offsets, span.rows)) {
      lowest = std::min(lowest, offset);
      highest = std::max(highest, offset);
    }
    if (bytes_of_row(access, lowest).first >= 0 && bytes_of_row(access, highest).end <= capacity) return -1;
  }
  for (int64_t row = 0; row < span.rows; ++row) {
    if ((span.row_active == nullptr || span.row_active[row] != 0) && !inside(row)) return row;
  }
  return -1;
}

[[noreturn]] void fault_outside(const Exec& x, const Access& access, int64_t row) {
  const ByteRange extent = bytes_of_row(access, access.span.row_offset(row));
  const char* verb = access.use == Use::Reads ? "read" : "write";
  const int lane = x.lanes > 1 && access.span.rows == x.lanes ? static_cast<int>(row) : -1;
  if (access.space != MemorySpace::DDR) {
    x.fault(out_of_bounds(access.space),
            {"a ", verb, " through ", x.name_of(access.arg), " touches bytes ", extent.first, " to ",
             extent.end - 1, ", outside the ", x.capacity(access), " bytes of ", info(access.space).buffer},
            {"check the tile's address and valid shape, and the offset or index used here"}, lane);
  }
  const Argument& argument = x.core->launch.arguments[access.owner];
  if (argument.storage == nullptr) {
    x.fault(out_of_bounds(access.space),
            {"a ", verb, " through ", x.name_of(access.arg), ", which was passed as None"},
            {"pass a tensor, or test the pointer with `is not None` first"}, lane);
  }
  const int64_t size = width(x.dtype(access.arg));
  const int64_t stray = extent.first < 0 ? extent.first : extent.end - 1;
  const int64_t distance = stray - argument.offset;
  x.fault(out_of_bounds(access.space),
          {"a ", verb, " of ", x.name_of(access.arg), " reaches element ",
           (distance - (distance < 0 ? size - 1 : 0)) / size, ", outside the ",
           (argument.size - argument.offset) / size, " elements of its storage"},
          {"check the index or offsets; for a tail, narrow the tile with pl.set_validshape first"}, lane);
}

// From the first byte that is touched to the last. It ends at 0 if there is none.
ByteRange whole_extent(const Access& access) {
  const Span& span = access.span;
  ByteRange whole{kFarAway, 0};
  if (span.empty()) return whole;
  if (const int64_t end = plain_end(access); end != kFarAway && span.row_active == nullptr)
    return {access.start + span.offset, end};
  const bool is_regular = span.row_offsets == nullptr && span.row_active == nullptr;
  for (int64_t row = 0; row < span.rows; row += is_regular ? std::max<int64_t>(span.rows - 1, 1) : 1) {
    if (span.row_active != nullptr && span.row_active[row] == 0) continue;
    const ByteRange extent = bytes_of_row(access, span.row_offset(row));
    whole = {std::min(whole.first, extent.first), std::max(whole.end, extent.end)};
  }
  return whole;
}

// Zeroed memory that stands in for what a command's stray accesses would touch.
struct StandIns {
  uint64_t serial = 0;
  std::vector<std::vector<Byte>> blocks;
};

// Faults, unless the sanitizer is to go on. That a whole tile fits its buffer, operations rely on.
[[gnu::cold]] Byte* touch_outside(Exec& x, const Access& access, int64_t row) {
  constexpr int64_t kLargestStandIn = 64 * kKiB * kKiB;
  if (!x.sanitizing() || x.caller != nullptr || (access.space != MemorySpace::DDR && x.pipe != PipeType::S))
    fault_outside(x, access, row);
  Access from_zero = access;
  from_zero.start = from_zero.span.offset = 0;
  const ByteRange whole = whole_extent(from_zero);
  const int64_t before = std::max<int64_t>(-whole.first, 0);
  if (far_add(before, whole.end) > kLargestStandIn) fault_outside(x, access, row);
  try {
    fault_outside(x, access, row);
  } catch (const Fault& fault) {
    x.listener->found(fault.finding);
  }
  auto& stand_ins = x.core->attachments.get<StandIns>();
  if (std::exchange(stand_ins.serial, x.serial) != x.serial) stand_ins.blocks.clear();
  return stand_ins.blocks.emplace_back(before + whole.end + kBufferSlack).data() + before;
}

// Outside UB, an operation that names such a span must write every byte of it, since none is zeroed first.
bool overwrites_whole_extent(const Access& access) {
  const Span& span = access.span;
  return access.use == Use::Writes && span.row_offsets == nullptr && span.row_active == nullptr &&
         span.planes == 1 && (span.rows == 1 || span.pitch == span.bytes);
}

// Writes the zeros that are owed for what this access touches.
Byte* prepare_buffer(const Exec& x, const Access& access) {
  Buffer& buffer = x.core->block.late_zeroed(access.space, access.owner);
  // Listeners look beyond the access.
  if (x.listener != nullptr) buffer.zero(Buffer::kAllPages);
  if (access.use == Use::Reads && !buffer.owes_zeros()) return buffer.data();
  const ByteRange whole = whole_extent(access);
  const uint64_t pages = Buffer::pages(access.space, whole.first, whole.end);
  if (access.space != MemorySpace::Vec && overwrites_whole_extent(access))
    buffer.forgo_zeros(Buffer::whole_pages(access.space, whole.first, whole.end));
  buffer.zero(pages);
  if (access.use != Use::Reads) buffer.note_written(pages);
  return buffer.data();
}

// Cores signal each other with plain loads and stores, which Arm would reorder. On x86 this is no
// instruction.
Byte* after_earlier_accesses(Byte* storage) {
  std::atomic_thread_fence(std::memory_order_acq_rel);
  return storage;
}

Finding finding_at(const Exec& x, Severity severity, FindingCode code, Text message, Text help, int lane) {
  const int64_t thread = lane < 0 || x.lanes == 1 ? -1 : x.warp * kWarpSize + lane;
  return {.code = std::string(code.name),
          .severity = severity,
          .message = cat(message),
          .help = cat(help),
          .parties = {{x.instr().location, x.who(lane), thread}},
          .variant = variant_of(message, help),
          .kind = code.kind};
}

}  // namespace

const Module& Exec::module() const { return core->launch.executable.module(); }

Access Exec::access(Use use, size_t arg, const Span& span) const {
  if (value(arg).is(Kind::Tile)) return {use, arg, type(arg).space, core->subblock, tile(arg).address, span};
  const Pointer& pointer = as<Pointer>(arg);
  return {use, arg, MemorySpace::DDR, pointer.argument, pointer.offset, span};
}

int64_t Exec::capacity(const Access& access) const {
  return access.space == MemorySpace::DDR ? core->launch.arguments[access.owner].size
                                          : info(access.space).bytes;
}

bool Exec::fits(const Access& access) const { return stray_row(access, capacity(access)) < 0; }

Byte* Exec::touch(const Access& access) {
  if (const int64_t row = stray_row(access, capacity(access)); row >= 0)
    return touch_outside(*this, access, row);
  Byte* base = nullptr;
  if (access.space == MemorySpace::DDR) {
    const Argument& argument = core->launch.arguments[access.owner];
    if (access.use != Use::Reads && !argument.writable) {
      fault("read-only", {name_of(access.arg), " is written here, but the array passed for it is read-only"},
            {"pass a writable array, such as a copy"});
    }
    core->touched_gm |= argument.is_contended;
    base = after_earlier_accesses(argument.storage);
  } else {
    base = prepare_buffer(*this, access);
  }
  if (core->watchpoint != nullptr) core->watchpoint->before_access(access, base);
  if (listener != nullptr && !access.span.empty()) base = listener->accessing(*this, access, base);
  // As integers: where nothing is touched, the address may lie anywhere.
  const auto distance = static_cast<uintptr_t>(far_add(access.start, access.span.offset));
  return reinterpret_cast<Byte*>(reinterpret_cast<uintptr_t>(base) +
                                 distance);  // NOLINT(performance-no-int-to-ptr)
}

Exec::Direct Exec::direct(const Access& access) const {
  if (access.space == MemorySpace::DDR)
    return {after_earlier_accesses(core->launch.arguments[access.owner].storage), capacity(access)};
  return {core->block.buffer(access.space, access.owner),
          core->launch.executable.declared_bytes(access.space)};
}

void Exec::wait_behind(Text reason) {
  wait(Scope::Block, reason);
  waits_behind = true;
}

void Exec::wait(Scope scope, Text reason) {
  waits_behind = false;
  status = scope == Scope::Grid ? Status::WaitingForGrid : Status::Waiting;
  if (wait_reason != nullptr) *wait_reason = cat(reason);
}

void Exec::signal(const SyncEvent& event) {
  if (listener != nullptr) listener->synchronised(*this, event);
}

std::string Exec::name_of(size_t arg) const {
  std::string name = value(arg).name;
  if (value(arg).is(Kind::Tile)) {
    if (name.empty()) name = module().tiles[tile(arg).declaration].name;
    return name.empty() ? "a tile" : cat({"tile `", name, "`"});
  }
  const std::string parameter = core->launch.name_of(as<Pointer>(arg).argument);
  if (name.empty() || name == parameter) return cat({"tensor `", parameter, "`"});
  return cat({"tensor `", name, "` (argument `", parameter, "`)"});
}

std::string Exec::who(int lane) const {
  if (lane < 0 || lanes == 1) return core->name();
  return cat({"block ", core->index, ", thread ", warp * kWarpSize + lane});
}

void Exec::fault(FindingCode code, Text message, Text help, int lane) const {
  throw Fault(finding_at(*this, Severity::Error, code, message, help, lane));
}

bool Exec::checking() const { return listener != nullptr && listener->checks(); }

bool Exec::sanitizing() const { return listener != nullptr && listener->sanitizes(); }

void Exec::report(Severity severity, FindingCode code, Text message, Text help, int lane) const {
  if (checking()) listener->found(finding_at(*this, severity, code, message, help, lane));
}

void Exec::warn(Severity severity, FindingCode code, Text message, Text help) const {
  if (checking()) {
    report(severity, code, message, help);
  } else {
    core->launch.add_warning(finding_at(*this, Severity::Warning, code, message, help, -1));
  }
}

}  // namespace pypto
