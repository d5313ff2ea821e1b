#include "ops/vf/memory/indexed.h"

#include <algorithm>

#include "numeric/masks.h"

namespace pypto::vf {
namespace {

void require_index(Call& call, const Value& index, int64_t element, DTypeSet allowed) {
  const auto as_unsigned = static_cast<DType>(static_cast<int>(index.dtype()) +
                                              static_cast<int>(DType::UInt8) - static_cast<int>(DType::Int8));
  if (kSignedInts.contains(index.dtype()) && allowed.contains(as_unsigned)) {
    call.note_portability({"signed indices in ", call}, {"use vf.bit_cast to make them ", as_unsigned});
  } else if (!allowed.contains(index.dtype())) {
    refuse({call, " of ", element, "-byte elements cannot take indices of ", index.dtype()},
           {"it takes ", allowed});
  }
}

DTypeSet index_dtypes(int64_t element) {
  if (element <= 2) return {DType::UInt16};
  return element == 8 ? DTypeSet{DType::UInt32, DType::UInt64} : DTypeSet{DType::UInt32};
}

void bind_gather(Call& call) {
  Builder& builder = call.builder;
  TilePointer pointer(call);
  const auto mode = call.option<DataCopyMode>(3);
  if (mode == DataCopyMode::DATA_BLOCK_COPY)
    refuse({call, " cannot take DataCopyMode.", mode}, {"blocks are gathered with DATA_BLOCK_LOAD"});
  if (!call.has(2))
    refuse({call, " from a tile needs a mask"}, {"pass vf.create_mask() to gather every lane"});
  const int64_t element = mode == DataCopyMode::NORM ? width(pointer.dtype()) : kBlockBytes;
  require_index(call, *call[1], element,
                index_dtypes(element) | (element == 2 ? DTypeSet{DType::UInt32} : DTypeSet{}));
  if (call.dtype(1) == DType::UInt64)
    call.note_portability({"the newer toolchain has no 64-bit indices in ", call});
  Args args = pointer.plain().with({call[1], call[2], builder.integer(element)});
  builder.call("vf.check.gather", args);
  args.push_back(builder.dtype(loaded_dtype(call, call[4], pointer.dtype())));
  call.forward("vf.read.indexed", args);
}

void bind_scatter(Call& call) {
  const int64_t element = width(call.dtype(1));
  require_index(call, *call[2], element, index_dtypes(element));
  const Args args =
      TilePointer(call).plain().with({call[2], call[3], call.builder.integer(element), call[1]});
  call.builder.call("vf.check.scatter", args);
  call.builder.call("vf.write.indexed", args);
}

// Calls `visit` with an object that has the given size.
template <class Visit>
void with_size(int64_t bytes, const Visit& visit) {
  if (bytes == 1) visit(uint8_t{});
  else if (bytes == 2) visit(uint16_t{});
  else if (bytes == 4) visit(uint32_t{});
  else visit(uint64_t{});
}

// The lanes of one instruction, and where they point.
struct Lanes : IndexedLayout {
  explicit Lanes(const Exec& x)
      : IndexedLayout(x.integer(kElementBytes), x.dtype(kIndices)), start(byte_offset(x)) {
    mask_kernels().unpack(active, x.cell(kIndexedMask), mask_step);
    with_size(index, [&]<class T>(T) {
      for (int64_t lane = 0; lane < lanes; ++lane) {
        offsets[lane] =
            static_cast<int64_t>(std::min<uint64_t>(load<T>(x.cell(kIndices), lane), UINT32_MAX)) * scale;
      }
    });
  }

  Span span() const {
    return {.offset = clamp_far(start),
            .bytes = element,
            .rows = lanes,
            .row_offsets = offsets,
            .row_active = active};
  }

  template <class Visit>
  void for_each_active(const Visit& visit) const {
    for (int64_t lane = 0; lane < lanes; ++lane) {
      if (active[lane] != 0) visit(lane);
    }
  }

  int64_t start;
  int64_t offsets[kRegisterBytes / 2];
  Byte active[kRegisterBytes / 2];
};

void run_gather(Exec& x) {
  aligned_offset(x, kBlockBytes);
  const Lanes lanes(x);
  const Byte* memory = x.read(kTile, lanes.span());
  Byte* out = x.result();
  std::memset(out, 0, kRegisterBytes);
  const auto gather = [&](auto size) {
    lanes.for_each_active([&](int64_t lane) {
      std::memcpy(out + lane * lanes.slot, memory + lanes.offsets[lane], sizeof(size));
    });
  };
  if (lanes.element != kBlockBytes) return with_size(lanes.element, gather);
  lanes.for_each_active([&](int64_t lane) {
    if (lanes.offsets[lane] % kBlockBytes != 0)
      fault_misaligned(x, ub_address(x) + lanes.offsets[lane], kBlockBytes);
  });
  gather(std::array<Byte, kBlockBytes>{});
}

void run_scatter(Exec& x) {
  aligned_offset(x, kBlockBytes);
  const Lanes lanes(x);
  Byte* memory = x.write(kTile, lanes.span());
  const Byte* in = x.cell(kPayload);
  with_size(lanes.element, [&](auto size) {
    lanes.for_each_active([&](int64_t lane) {
      std::memcpy(memory + lanes.offsets[lane], in + lane * lanes.slot, sizeof(size));
    });
  });
}

void check_gather(Exec& x) {
  if (!x.checking()) return;
  const Tile& tile = x.tile(kTile);
  const TileDeclaration& declared = x.module().tiles[tile.declaration];
  const int64_t first = declared.addresses[tile.slot];
  const int64_t size = declared.packed_size();
  const Lanes lanes(x);
  for (int64_t lane = 0; lane < lanes.lanes; ++lane) {
    const int64_t offset = ub_address(x) + lanes.offsets[lane] - first;
    if (lanes.active[lane] == 0 || (offset >= 0 && offset + lanes.element <= size)) continue;
    return x.report(Severity::Error, kTileOutOfBounds,
                    {"lane ", lane, " gathers index ", lanes.offsets[lane] / lanes.scale,
                     ", which is outside the ", size, " bytes of ", x.name_of(kTile)},
                    {"indices do not wrap round: mask the lane off, or clamp its index"});
  }
}

void check_scatter(Exec& x) {
  if (!x.checking()) return;
  const Lanes lanes(x);
  std::vector<std::pair<int64_t, int64_t>> targets;
  lanes.for_each_active([&](int64_t lane) { targets.emplace_back(lanes.offsets[lane], lane); });
  std::ranges::sort(targets);
  const auto value = [&](const auto& target) { return x.cell(kPayload) + target.second * lanes.slot; };
  const auto clash = std::ranges::adjacent_find(targets, [&](const auto& a, const auto& b) {
    return a.first == b.first && std::memcmp(value(a), value(b), lanes.element) != 0;
  });
  if (clash == targets.end()) return;
  x.report(Severity::Error, "undefined-operation",
           {"lanes ", clash[0].second, " and ", clash[1].second, " scatter different values to index ",
            clash->first / lanes.scale, "; the device keeps any one of them"},
           {"make the active indices distinct; here the highest lane wins"});
}

constexpr Param kIndexParam = steers("index indices", Takes::Register);
constexpr Param kMaskParam = mask("preg mask");
constexpr Param kSizeParam = integer("element");
constexpr Param kSeenIndices = ignores("index", Takes::Register);
constexpr Param kSeenMask = ignores("preg", Takes::Mask);

constexpr OpDef kOps[] = {
    {.name = "vf.scatter",
     .summary = "Stores each active lane at its own unsigned index, in elements from an aligned pointer. Of "
                "an 8-bit register only the even lanes are stored.",
     .domain = Domain::Registers,
     .params = {kTargetTile, reg("src"), kIndexParam, kMaskParam},
     .dtypes = kTransferTypes,
     .traits = Trait::IgnoresUnknownKeywords,
     .bind = bind_scatter},
    lowered("vf.gather.tile",
            {kSourceTile, kIndexParam, kMaskParam.optional(), option("data_copy_mode", DataCopyMode::NORM),
             dtype().optional()},
            Flow::Opaque, nullptr, bind_gather),
    lowered(
        "vf.read.indexed",
        {reads("tile"), kElementsParam, kBytesParam, kIndexParam, kMaskParam, kSizeParam, dtype()},
        Flow::Rearrange, run_gather,
        [](Call& call) { call.register_result(Kind::Register, call.dtype(kPayload)); }, Trait::Indexed),
    lowered("vf.write.indexed",
            {writes("tile"), kElementsParam, kBytesParam, kIndexParam, kMaskParam, kSizeParam, reg("src")},
            Flow::Rearrange, run_scatter, nullptr, Trait::Indexed),
    observer("vf.check.gather",
             {ignores("tile"), kElementsParam, kBytesParam, kSeenIndices, kSeenMask, kSizeParam},
             check_gather),
    observer("vf.check.scatter",
             {ignores("tile"), kElementsParam, kBytesParam, kSeenIndices, kSeenMask, kSizeParam,
              ignores("src", Takes::Register)},
             check_scatter),
};

const OpFamily kFamily{"vf", "Scatter", kOps};

}  // namespace

IndexedLayout::IndexedLayout(int64_t element, DType index_dtype)
    : element(element),
      index(width(index_dtype)),
      slot(std::max(element, index)),
      mask_step(element == kBlockBytes ? index : slot),
      scale(element == kBlockBytes ? 1 : element),
      lanes(kRegisterBytes / slot) {}

}  // namespace pypto::vf
