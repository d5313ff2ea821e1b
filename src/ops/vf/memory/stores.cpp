// Aligned stores of data and mask registers.
#include <utility>

#include "numeric/mask_bits.h"
#include "ops/vf/memory/transfers.h"

namespace pypto::vf {
namespace {

enum Arg : uint8_t {
  kSource = 1,
  kPreg,
  kOffset,
  kDist,
  kCopyMode,
  kBlockStride,
  kRepeatStride,
  kPostUpdate,
  kOperands
};

struct Distribution {
  StorePattern pattern;
  int64_t unit;
};

// Members without a suffix take their unit from the register's lanes.
Distribution distribution(StoreDist dist, int64_t lane) {
  const auto family = [&](StoreDist bare, int64_t bare_unit, int64_t first_unit) {
    return dist == bare ? bare_unit : first_unit << (static_cast<int>(dist) - static_cast<int>(bare) - 1);
  };
  const int64_t at_most_32_bits = std::min<int64_t>(lane, 4);
  if (dist <= StoreDist::NORM_B32) return {StorePattern::Whole, family(StoreDist::NORM, lane, 1)};
  if (dist <= StoreDist::FIRST_ELEMENT_B32)
    return {StorePattern::First, family(StoreDist::FIRST_ELEMENT, at_most_32_bits, 1)};
  if (dist <= StoreDist::PACK_B64)
    return {StorePattern::Pack, family(StoreDist::PACK, std::max<int64_t>(lane, 2), 2)};
  if (dist <= StoreDist::PACK4_B32) return {StorePattern::Pack4, 4};
  return {StorePattern::Interleave, family(StoreDist::INTLV, at_most_32_bits, 1)};
}

// The operands after the source mean different things in each form of the call.
class Store {
 public:
  explicit Store(Call& call)
      : call_(call),
        pointer_(call),
        rest_(call.args.begin() + kOperands, call.args.end()),
        dist_(call.has(kDist) ? call.option<StoreDist>(kDist) : StoreDist::NORM) {}

  void lower() {
    if (call_[kSource]->is(Kind::Mask)) return lower_mask();
    Value* second = take_if(Kind::Register);
    Value* preg = call_.has(kPreg) ? call_[kPreg] : take_if(Kind::Mask);
    if (preg == nullptr)
      refuse({call_, " needs a mask after the register"}, {"pass vf.create_mask() to store every lane"});
    if (second != nullptr) return lower_pair(second, preg);
    if (is_block_mode(call_[kCopyMode])) return lower_blocks(preg);
    const Distribution how = distribution(dist_, width(call_.dtype(kSource)));
    if (how.pattern == StorePattern::Interleave) {
      refuse({"StoreDist.", dist_, " stores two registers"},
             {"write vf.store_align(tile, even, odd, preg, dist=...)"});
    }
    Value* offset = take_offset();
    if (is_address_register(offset) && dist_ != StoreDist::NORM) {
      call_.builder.remark(Severity::Warning, "portability",
                           {"the older toolchain ignores `dist` in a store with an address register"});
    }
    emit(address(offset, width(pointer_.dtype())), how, preg, nullptr);
  }

 private:
  Value* take() {
    if (rest_.empty()) return nullptr;
    Value* first = rest_.front();
    rest_.erase(rest_.begin());
    return first;
  }
  Value* take_if(Kind kind) {
    return !rest_.empty() && rest_.front() != nullptr && rest_.front()->is(kind) ? take() : nullptr;
  }

  void require_no_more() const {
    if (!rest_.empty())
      refuse({call_, " has ", rest_.size(), " more positional arguments than this form of it takes"});
  }

  Value* take_offset() {
    Value* offset = call_.has(kOffset) ? call_[kOffset] : take();
    require_no_more();
    return offset;
  }

  bool post_update() const { return is_set(call_[kPostUpdate]); }
  bool has_block_options() const {
    return is_block_mode(call_[kCopyMode]) || call_.has(kBlockStride) || call_.has(kRepeatStride);
  }

  Address address(Value* offset, int64_t unit) {
    if (!post_update()) return pointer_.plus(offset, unit);
    if (is_address_register(offset))
      refuse({call_, " cannot post-update with an address register, which follows its loops"});
    return pointer_.at_cursor(offset, unit);
  }

  void emit(const Address& address, Distribution how, Value* preg, Value* second) {
    Builder& builder = call_.builder;
    const bool is_masked = how.pattern != StorePattern::First && how.pattern != StorePattern::Interleave;
    builder.call("vf.write",
                 address.with({builder.integer(static_cast<int64_t>(how.pattern)), builder.integer(how.unit),
                               call_[kSource], is_masked ? preg : nullptr, second}));
  }

  void lower_pair(Value* second, Value* preg) {
    const Distribution how = distribution(dist_, width(call_.dtype(kSource)));
    if (how.pattern != StorePattern::Interleave)
      refuse({"a store of two registers needs dist=pl.StoreDist.INTLV, or one of its sizes"});
    if (take_offset() != nullptr || call_.has(kPostUpdate) || has_block_options()) {
      refuse({"a store of two registers takes no offset, post_update or block option"}, {"write `tile + k`"});
    }
    emit(pointer_.plain(), how, preg, second);
  }

  Value* take_stride(size_t keyword) {
    if (Value* given = take(); given != nullptr) {
      if (!given->is_integer())
        refuse({"a stride of ", call_, " must be an integer, not ", describe(*given)});
      return call_.builder.convert(given, DType::Int64);
    }
    return call_.has(keyword) ? call_[keyword] : call_.builder.integer(0);
  }

  void lower_blocks(Value* preg) {
    Value* block_stride = take_stride(kBlockStride);
    Value* repeat_stride = take_stride(kRepeatStride);
    if (take_offset() != nullptr) refuse({call_, " takes no offset in block mode"}, {"write `tile + k`"});
    const Address address = block_mode_address(call_, call_.dtype(kSource), post_update(), repeat_stride);
    call_.builder.call("vf.write.blocks", address.with({block_stride, preg, call_[kSource]}));
  }

  void lower_mask() {
    if ((dist_ != StoreDist::NORM && dist_ != StoreDist::PACK) || has_block_options() || call_.has(kPreg)) {
      refuse({"a mask is stored with StoreDist.NORM or PACK, and with no block option or governing mask"});
    }
    Value* offset = take_offset();
    if (offset != nullptr && !post_update() && !is_address_register(offset)) {
      const Value* ignored = pointer_.linear(std::exchange(offset, nullptr));
      if (!ignored->is_constant() || ignored->integer != 0) {
        call_.builder.remark(Severity::Warning, "ignored-argument",
                             {"the device ignores the offset of a mask store without post_update"},
                             {"write `tile + k`"});
      }
    }
    call_.builder.call("vf.write.mask",
                       address(offset, 1).with({call_.builder.member(dist_), call_[kSource]}));
  }

  Call& call_;
  TilePointer pointer_;
  Args rest_;
  StoreDist dist_;
};

void write_active_lanes(Exec& x, StorePattern pattern, int64_t unit, int64_t offset) {
  const Byte* mask = x.cell(kMask);
  const int64_t lanes = kRegisterBytes / unit;
  const int64_t size = footprint(pattern, unit) / lanes;
  Byte packed[kRegisterBytes];
  const Byte* data = pattern == StorePattern::Whole ? x.cell(kData) : packed;
  if (data == packed) distribution_kernels().store(pattern, unit, packed, x.cell(kData), nullptr);

  const int64_t count = active_count(mask, unit);
  if (count == 0) return;
  if (x.as<MaskBits>(kMask) == first_lanes(count, unit)) {
    std::memcpy(x.write(kTile, {offset, count * size}), data, count * size);
    return;
  }
  Byte active[kRegisterBytes];
  mask_kernels().unpack(active, mask, unit);
  const Span span{.offset = offset, .bytes = size, .rows = lanes, .pitch = size, .row_active = active};
  Byte* memory = x.write(kTile, span);
  if (pattern == StorePattern::Whole && x.fits(x.access(Use::Writes, kTile, {offset, kRegisterBytes}))) {
    return mask_kernels().blend(memory, data, memory, mask, unit);
  }
  span.for_each_run(
      [&](int64_t, int64_t lane) { std::memcpy(memory + lane * size, data + lane * size, size); });
}

void run_write(Exec& x) {
  const auto pattern = static_cast<StorePattern>(x.integer(kPattern));
  const int64_t unit = x.integer(kUnit);
  const int64_t offset = aligned_offset(x, alignment(pattern, unit));
  if (x.has(kMask) && !all_active(x.cell(kMask), unit)) return write_active_lanes(x, pattern, unit, offset);
  distribution_kernels().store(pattern, unit, x.write(kTile, {offset, footprint(pattern, unit)}),
                               x.cell(kData), x.cell(kSecondData));
}

void run_write_mask(Exec& x) {
  const int64_t bytes = x.option<StoreDist>(kPattern) == StoreDist::PACK ? kMaskBytes / 2 : kMaskBytes;
  Byte* memory = x.write(kTile, {aligned_offset(x, bytes), bytes});
  if (bytes == kMaskBytes) std::memcpy(memory, x.cell(kPattern + 1), kMaskBytes);
  else halve_bits(memory, x.cell(kPattern + 1), 4);
}

void run_write_blocks(Exec& x) {
  const StridedBlocks blocks(x, kAfterAddress, kAfterAddress + 1);
  const Span span = blocks.span();
  Byte* memory = x.write(kTile, span);
  span.for_each_run([&](int64_t offset, int64_t block) {
    std::memcpy(memory + (offset - span.offset), x.cell(kData) + block * kBlockBytes, kBlockBytes);
  });
}

constexpr OpDef kOps[] = {
    {.name = "vf.store_align",
     .summary =
         "Stores at an aligned UB address, packed as `dist` says. After the tile come `src, preg[, offset]`; "
         "`even, odd, preg` to interleave; `src, preg[, block_stride[, repeat_stride]]` in block mode; or a "
         "mask alone. With `post_update` the offset is the step of the pointer's cursor.",
     .domain = Domain::Registers,
     .params = {kTargetTile, reads("src", Takes::Register | Takes::Mask),
                mask("preg mask").keyword().optional(), anything("offset").keyword().optional(),
                option<StoreDist>("dist").keyword().optional(),
                option<DataCopyMode>("data_copy_mode").keyword().optional(),
                integer("block_stride").keyword().constant().optional(),
                integer("repeat_stride").keyword().constant().optional(),
                flag("post_update").keyword().optional(), anything("args").variadic()},
     .dtypes = kTransferTypes,
     .bind = [](Call& call) { Store(call).lower(); }},
    lowered("vf.write",
            {writes("tile"), kElementsParam, kBytesParam, integer("pattern"), integer("unit"), reg("src"),
             mask("preg").optional(), reg("odd").optional()},
            Flow::Rearrange, run_write),
    lowered(
        "vf.write.mask",
        {writes("tile"), kElementsParam, kBytesParam, option<StoreDist>("dist"), reads("src", Takes::Mask)},
        Flow::Rearrange, run_write_mask),
    lowered("vf.write.blocks",
            {writes("tile"), kElementsParam, kBytesParam, integer("stride"), mask("preg"), reg("src")},
            Flow::Rearrange, run_write_blocks),
};

const OpFamily kFamily{"vf", "Aligned stores", kOps};

}  // namespace
}  // namespace pypto::vf
