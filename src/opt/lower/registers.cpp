// Calls of vector functions, their masks, and their loads and stores.
#include <algorithm>

#include "numeric/mask_bits.h"
#include "ops/vf/memory/transfers.h"
#include "opt/lower/lowering.h"

namespace pypto::opt {
namespace {

const Type kMaskType = Type::of(Kind::Mask, DType::Bool);

Value* leading_mask(Lowering& l, Value* count, int64_t width) {
  return l.w.add(kLeadingMask, {count, l.w(width)}, kMaskType);
}

bool create_mask(Lowering& l, const Instr& instr) {
  const auto& bits = *static_cast<const MaskBits*>(instr.plan.get());
  const int64_t size = width(instr.args[1]->dtype());
  const int64_t count = active_count(reinterpret_cast<const Byte*>(bits.data()), size);
  const bool leads = bits == first_lanes(count, size);
  Value* mask = leads ? leading_mask(l, l.w(count), size) : l.w.add(*instr.op, instr.args, kMaskType);
  if (!leads) mask->producer->plan = instr.plan;
  l.set(instr.results[0], mask);
  return true;
}

Term lane_count(Lowering& l, Value* count, int64_t width) {
  return l.w(l.w.pure(kLaneCount, {count, l.w(kRegisterBytes / width)}, Type::scalar(DType::Int64)));
}

bool update_mask(Lowering& l, const Instr& instr) {
  const int64_t size = width(instr.args[1]->dtype());
  l.set(instr.results[0], leading_mask(l, lane_count(l, l.get(instr.args[0]), size), size));
  return true;
}

// The arguments that reads and writes share. Empty if the address is not known beforehand.
Args access(Lowering& l, const Instr& instr, Term footprint, int64_t alignment) {
  Value* tile = instr.args[vf::kTile];
  if (l.is_from_call_back(instr.args[vf::kBytes]) || l.is_from_call_back(instr.args[vf::kElements]))
    return {};
  const TileWords words = l.tile(tile);
  const Term offset = offset_in_tile(l, instr);
  guard_held_bytes(l, words.base, offset, footprint);
  l.require(words.base.is_multiple_of(alignment) & offset.is_multiple_of(alignment));
  Args args{l.place_of(tile), offset, footprint, footprint};
  args.resize(kRead.params.size());
  return args;
}

bool refuse_address(Lowering& l) { return l.refuse({"its address comes from precompiled code"}); }

template <class Pattern>
Args distributed_access(Lowering& l, const Instr& instr) {
  const auto pattern = static_cast<Pattern>(instr.args[vf::kPattern]->integer);
  const int64_t unit = instr.args[vf::kUnit]->integer;
  Args args = access(l, instr, l.w(footprint(pattern, unit)), alignment(pattern, unit));
  if (args.empty()) return args;
  args[AccessArg::Pattern] = l.w(static_cast<int>(pattern));
  args[AccessArg::Unit] = l.w(unit);
  return args;
}

bool add_read(Lowering& l, const Instr& instr, Args args) {
  if (args.empty()) return refuse_address(l);
  Instr* read = l.w.add(kRead, std::move(args));
  for (Value* result : instr.results) {
    const Type type = result->is(Kind::Mask) ? kMaskType : Type::of(Kind::Register, result->dtype());
    read->results.emplace_back(l.unit.new_value(type))->producer = read;
    l.set(result, read->results.back());
  }
  return true;
}

bool add_write(Lowering& l, Args args, Value* data, Value* second = nullptr, Value* mask = nullptr) {
  if (args.empty()) return refuse_address(l);
  args[AccessArg::Data] = l.get(data);
  if (second != nullptr) args[AccessArg::Second] = l.get(second);
  if (mask != nullptr) args[AccessArg::Mask] = l.get(mask);
  l.w.add(kWrite, std::move(args));
  return true;
}

bool write(Lowering& l, const Instr& instr) {
  return add_write(l, distributed_access<StorePattern>(l, instr), instr.args[vf::kData],
                   instr.args[vf::kSecondData], instr.args[vf::kMask]);
}

bool write_leading(Lowering& l, const Instr& instr) {
  Value* data = instr.args[vf::kAfterAddress];
  Args args = access(l, instr, l.w(kRegisterBytes), width(data->dtype()));
  if (!args.empty())
    args[AccessArg::Length] =
        lane_count(l, l.get(instr.args[vf::kAfterAddress + 1]).max(0).min(kRegisterBytes), 1);
  return add_write(l, std::move(args), data);
}

bool read_mask(Lowering& l, const Instr& instr) {
  const auto dist = static_cast<LoadDist>(instr.args[vf::kPattern]->integer);
  int64_t bytes = kMaskBytes;
  if (dist == LoadDist::US) bytes /= 2;
  if (dist == LoadDist::DS) bytes *= 2;
  return add_read(l, instr, access(l, instr, l.w(bytes), std::min(bytes, kBlockBytes)));
}

bool write_mask(Lowering& l, const Instr& instr) {
  const bool packs = static_cast<StoreDist>(instr.args[vf::kPattern]->integer) == StoreDist::PACK;
  const int64_t bytes = packs ? kMaskBytes / 2 : kMaskBytes;
  Args args = access(l, instr, l.w(bytes), bytes);
  if (packs && !args.empty()) args[AccessArg::Unit] = l.w(2);
  return add_write(l, std::move(args), instr.args[vf::kPattern + 1]);
}

// As `StridedBlocks`.
Args block_access(Lowering& l, const Instr& instr) {
  const Term pitch = (l.get(instr.args[vf::kAfterAddress]) & UINT16_MAX) * kBlockBytes;
  Args args = access(l, instr, pitch * (vf::StridedBlocks::kCount - 1) + kBlockBytes, kBlockBytes);
  if (args.empty()) return args;
  args[AccessArg::Stride] = pitch;
  args[AccessArg::Mask] = l.get(instr.args[vf::kAfterAddress + 1]);
  return args;
}

const Rules kRules{
    {"call",
     [](Lowering& l, const Instr& instr) {
       l.lower_call(instr);
       return true;
     }},
    {"vf.create_mask", create_mask},
    {"vf.update_mask", update_mask},
    {"vf.read",
     [](Lowering& l, const Instr& instr) {
       return add_read(l, instr, distributed_access<LoadPattern>(l, instr));
     }},
    {"vf.read.mask", read_mask},
    {"vf.read.blocks",
     [](Lowering& l, const Instr& instr) { return add_read(l, instr, block_access(l, instr)); }},
    {"vf.write", write},
    {"vf.write.leading", write_leading},
    {"vf.write.mask", write_mask},
    {"vf.write.blocks",
     [](Lowering& l, const Instr& instr) { return add_write(l, block_access(l, instr), instr.args.back()); }},
};

}  // namespace

Term offset_in_tile(Lowering& l, const Instr& access) {
  Value* tile = access.args[vf::kTile];
  return l.tile(tile).offset + l.get(access.args[vf::kElements]) * width(tile->dtype()) +
         l.get(access.args[vf::kBytes]);
}

}  // namespace pypto::opt
