// Sorting and merging. A record is 8 bytes: a value, zero-extended to 32 bits, and its index.
#include <algorithm>
#include <numeric>

#include "ops/memory/tile_operands.h"

namespace pypto::tiles {
namespace {

constexpr int64_t kRecordBytes = 8;

// Grows with the value, by its sign and magnitude bits: +NaN is highest and -NaN lowest.
uint32_t sort_key(uint32_t value, int64_t size) {
  const uint32_t raw = size == 2 ? value << 16 : value;
  return raw ^ (static_cast<uint32_t>(static_cast<int32_t>(raw) >> 31) | 0x80000000U);
}

void require_values(Call& call, size_t arg) {
  if (!call.has(arg)) return;
  require_rows(call, arg);
  call.require_same_dtype(0, arg);
}

void report_overrun(const Exec& x, size_t arg, int64_t needed, int64_t declared) {
  if (needed <= declared || !x.checking()) return;
  x.report(Severity::Warning, "out-of-bounds",
           {x.op(), " runs ", needed - declared, " bytes past ", x.name_of(arg)},
           {"that is harmless only while nothing else lies there: declare the tile larger"});
}

// Sorts the first `count` values, and after them negative NaNs.
template <class T>
void sort_run(Byte* out, const Byte* values, const Byte* indices, int64_t count) {
  constexpr uint32_t kPadding = sizeof(T) == 2 ? 0xFE00 : 0xFFC00000;
  alignas(64) uint32_t raw[kSortRun];
  alignas(64) int32_t keys[kSortRun];
  alignas(64) int32_t ranks[kSortRun];
  if (count >= kSortRun) {
    for (int64_t i = 0; i < kSortRun; ++i) raw[i] = load<T>(values, i);
  } else {
    for (int64_t i = 0; i < kSortRun; ++i) raw[i] = i < count ? load<T>(values, i) : kPadding;
  }
  for (int64_t i = 0; i < kSortRun; ++i)
    keys[i] = static_cast<int32_t>(sort_key(raw[i], sizeof(T)) ^ 0x80000000U);
  const auto rank = tile_shuffles().rank;
  rank(ranks, keys);
  // Equal values share a rank, which lowers the sum. Then the smaller index goes first.
  if (std::accumulate(ranks, ranks + kSortRun, 0) != kSortRun * (kSortRun - 1) / 2) {
    alignas(64) int32_t by_index[kSortRun];
    for (int64_t i = 0; i < kSortRun; ++i) keys[i] = load<int32_t>(indices, i) ^ INT32_MAX;
    rank(by_index, keys);
    for (int32_t i = 0; i < kSortRun; ++i) keys[i] = -(ranks[i] << 16 | by_index[i] << 8 | i);
    rank(ranks, keys);
  }
  uint64_t records[kSortRun];
  for (int64_t i = 0; i < kSortRun; ++i) records[i] = uint64_t{load<uint32_t>(indices, i)} << 32 | raw[i];
  for (int64_t i = 0; i < kSortRun; ++i) store(out, ranks[i], records[i]);
}

void bind_sort32(Call& call) {
  enum : uint8_t { kOut, kSource, kIndices, kTmp };
  require_values(call, kOut);
  require_values(call, kSource);
  require_rows(call, kIndices);
  require_dtype_of(call, kIndices, kInt32s);
  require_vec(call, kTmp);
}

void run_sort32(Exec& x) {
  enum : uint8_t { kOut, kSource, kIndices, kTmp };
  const int64_t rows = x.tile(kOut).rows;
  const int64_t cols = x.has(kTmp) ? x.tile(kSource).cols : x.tile(kSource).cols / kSortRun * kSortRun;
  if (rows <= 0 || cols <= 0) return;
  TileView in = rows_of(x, Use::Reads, kSource, {rows, cols});
  // The indices of the padding are read too, but nothing depends on them.
  TileView indices = rows_of(x, Use::Reads, kIndices, {x.tile(kIndices).rows == 1 ? 1 : rows, cols});
  const int64_t padded = round_up(cols, kSortRun);
  const int64_t size = width(in.dtype);
  indices.cols = padded;
  const TileView out = rows_of(x, Use::Writes, kOut, {rows, padded * kRecordBytes / size});
  report_overrun(x, kOut, out.row_bytes(), out.pitch);
  report_overrun(x, kIndices, indices.row_bytes(), indices.pitch);
  Snapshot snapshots[2];
  const TileView unpadded = out.part(0, 0, rows, cols * kRecordBytes / size);
  snapshots[0].guard(x, kSource, in, unpadded);
  snapshots[0].take_if_overwritten(in, out);
  snapshots[1].take_if_overwritten(indices, out);
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t col = 0; col < cols; col += kSortRun) {
      (size == 2 ? sort_run<uint16_t> : sort_run<uint32_t>)(out.at(row) + col * kRecordBytes, in.at(row, col),
                                                            indices.at(indices.rows == 1 ? 0 : row, col),
                                                            cols - col);
    }
  }
  if (padded == cols) return;
  const int64_t clobbered = std::min(in.row_bytes(), tile_bytes(x.type(kTmp)));
  std::memmove(x.write(kTmp, {0, clobbered}), in.at(rows - 1), clobbered);
}

struct List {
  const Byte* next = nullptr;
  const Byte* end = nullptr;
};
using Lists = std::array<List, 4>;

// Takes the larger head of two runs of keys, each of which ends in a zero. Keys have 63 bits, so that the
// sign of a difference can stand in for a comparison, which g++ would turn into a branch.
struct Merger {
  const uint64_t* first;
  const uint64_t* second;

  uint64_t take() {
    const uint64_t a = *first;
    const uint64_t b = *second;
    first += (b - a) >> 63;
    second += (a - b) >> 63;
    return a ^ ((a ^ b) & -((a - b) >> 63));
  }
};

// Returns the number of records written. Ties go to the earlier list.
int64_t merge(Byte* out, const Lists& lists, int64_t size, bool until_one_ends) {
  std::array<int64_t, 5> starts{};  // with room for the zeros
  for (size_t i = 0; i < 4; ++i)
    starts[i + 1] = starts[i] + (lists[i].end - lists[i].next) / kRecordBytes + 1;
  const int64_t room = starts[4];
  thread_local std::vector<uint64_t> memory;
  memory.resize(std::max<size_t>(memory.size(), 4 * room));
  uint64_t* const records = memory.data();
  uint64_t* const keys = records + room;
  // The low half of a key tells its record's place, and puts earlier ones first.
  for (size_t i = 0; i < 4; ++i) {
    const Byte* record = lists[i].next;
    for (int64_t at = starts[i]; record != lists[i].end; ++at, record += kRecordBytes) {
      records[at] = load<uint64_t>(record);
      keys[at] = uint64_t{sort_key(load<uint32_t>(record), size)} << 31 | (INT32_MAX - at);
    }
    keys[starts[i + 1] - 1] = 0;
  }
  // In step, so that each hides the other's latency.
  Merger pairs[] = {{keys, keys + starts[1]}, {keys + starts[2], keys + starts[3]}};
  uint64_t* const halves[] = {keys + room, keys + 2 * room};
  for (int64_t i = 0; i < std::max(starts[2], room - starts[2]) - 1; ++i) {
    halves[0][i] = pairs[0].take();
    halves[1][i] = pairs[1].take();
  }
  Merger both{halves[0], halves[1]};
  for (int64_t count = 0; count < room - 4;) {
    const uint64_t at = ~both.take() & INT32_MAX;
    store(out, count++, records[at]);
    if (until_one_ends && keys[at + 1] == 0) return count;
  }
  return room - 4;
}

void run_mrgsort(Exec& x) {
  enum : uint8_t { kOut, kSource, kLength };
  constexpr int64_t kMaxMerges = 255;
  const Extent extent = valid_shape(x, kSource);
  if (extent.empty()) return;
  const int64_t size = width(x.dtype(kSource));
  const int64_t length = clamp_far(x.integer(kLength)) / (kRecordBytes / size) * (kRecordBytes / size);
  const int64_t merges = length > 0 ? extent.cols / far_mul(4, length) : 0;
  if ((merges < 1 || merges > kMaxMerges || length != x.integer(kLength)) && x.checking()) {
    x.report(Severity::Error, "undefined-operation",
             {"a 'block_len' of ", x.integer(kLength), " does not cut the ", extent.cols, " columns of ",
              x.name_of(kSource), " into 1 to 255 groups of four lists of whole records"});
  }
  if (merges < 1) return;
  TileView in = rows_of(x, Use::Reads, kSource, {1, merges * 4 * length});
  const TileView out = rows_of(x, Use::Writes, kOut, {1, in.cols});
  Snapshot snapshot;
  snapshot.guard(x, kSource, in, out);
  for (int64_t col = 0; col < in.cols; col += 4 * length) {
    Lists lists;
    for (int64_t i = 0; i < 4; ++i) lists[i] = {in.at(0, col + i * length), in.at(0, col + (i + 1) * length)};
    merge(out.at(0, col), lists, size, false);
  }
}

enum : uint8_t { kMerged, kFirst, kScratch, kSecond, kThird, kFourth, kExhausted };
constexpr size_t kListArgs[] = {kFirst, kSecond, kThird, kFourth};

// Whether an earlier line may have put anything into the tile.
bool may_hold_data(Builder& builder, const Value& tile) {
  if (tile.declaration < 0) return true;
  const std::vector<TileDeclaration>& declared = builder.module().tiles;
  const auto shares_bytes = [&](const Value* other) {
    if (other == nullptr || !other->is(Kind::Tile)) return false;
    if (other->declaration < 0) return true;
    const TileDeclaration& a = declared[tile.declaration];
    const TileDeclaration& b = declared[other->declaration];
    return std::ranges::min(a.addresses) < far_add(std::ranges::max(b.addresses), tile_bytes(b.type)) &&
           std::ranges::min(b.addresses) < far_add(std::ranges::max(a.addresses), tile_bytes(a.type));
  };
  // In a mixed kernel the Cube core can write UB as well.
  bool found = builder.module().cube_program != nullptr;
  walk(builder.function().body, [&](const Instr& instr) {
    found = found || (instr.pipe && std::ranges::any_of(instr.args, shares_bytes));
  });
  return found;
}

void bind_mrgsort2(Call& call) {
  for (size_t arg = kMerged; arg <= kFourth; ++arg) require_values(call, arg);
  if (may_hold_data(call.builder, *call[kFirst]) && may_hold_data(call.builder, *call[kSecond])) return;
  call.builder.remark(
      Severity::Warning, "suspicious", {"nothing has written the second or the fourth operand of ", call},
      {"the device takes them as (dst, src0, tmp, src1), not in the order that its manual gives"});
}

void run_mrgsort2(Exec& x) {
  constexpr int64_t kMaxRecords = 4095;
  if (valid_shape(x, kMerged).empty()) return;
  const int64_t size = width(x.dtype(kMerged));
  const int64_t per_record = kRecordBytes / size;
  TileView sources[4];
  int64_t total = 0;
  for (size_t i = 0; i < 4; ++i) {
    const int64_t records = x.has(kListArgs[i]) ? x.tile(kListArgs[i]).cols / per_record : 0;
    if (records <= 0) continue;
    sources[i] = rows_of(x, Use::Reads, kListArgs[i], {1, records * per_record});
    total += records * kRecordBytes;
    if (records > kMaxRecords && x.checking())
      x.report(Severity::Error, "undefined-operation",
               {x.name_of(kListArgs[i]), " holds more than 4095 records"});
  }
  // Only the records that the merge reaches are written, and all lists are read before that.
  thread_local std::vector<Byte> merged;
  merged.resize(total + kRecordBytes);
  Lists lists;
  for (size_t i = 0; i < 4; ++i) {
    const Byte* first = sources[i].data != nullptr ? sources[i].data : merged.data();
    lists[i] = {first, first + sources[i].row_bytes()};
  }
  const int64_t bytes = merge(merged.data(), lists, size, x.value(kExhausted).integer != 0) * kRecordBytes;
  report_overrun(x, kScratch, bytes, tile_bytes(x.type(kScratch)));
  const int64_t head = round_up(far_mul(x.tile(kMerged).cols, size), kBlockBytes);
  if (head > bytes) x.read(kScratch, {bytes, head - bytes});
  Byte* scratch = x.write(kScratch, {0, bytes});
  Byte* out = x.write(kMerged, {0, head});
  if (bytes > 0) std::memcpy(scratch, merged.data(), bytes);
  std::memmove(out, scratch, head);
}

constexpr OpDef kOps[] = {
    on_vector_pipe(
        {.name = "sort32",
         .summary =
             "Sorts each run of 32 columns in descending order, into 8-byte records of a value and its "
             "index from `idx`. A shorter last run is sorted only if `tmp` is given, which it clobbers.",
         .params = {writes("dst"), reads("src").typed(), reads("idx"), writes("tmp").optional()},
         .dtypes = kFp16Fp32,
         .bind = bind_sort32,
         .run = run_sort32}),
    on_vector_pipe(
        {.name = "mrgsort",
         .summary =
             "Merges each four consecutive sorted lists of records in one row. `block_len` is a list's "
             "length in tile elements.",
         .params = {writes("dst"), reads("src").typed(), integer("block_len").keyword()},
         .dtypes = kFp16Fp32,
         .flow = Flow::Mixing,
         .bind =
             [](Call& call) {
               require_values(call, 0);
               require_values(call, 1);
             },
         .run = run_mrgsort}),
    on_vector_pipe(
        {.name = "mrgsort2",
         .summary =
             "Merges two to four sorted lists of records into `tmp`, and copies as much as `dst` holds. "
             "`exhausted` stops when any list ends. The operands are in the order in which the device "
             "takes them, which is not its manual's.",
         .params = {writes("dst").typed(), reads("src0"), writes("tmp"), reads("src1"),
                    reads("src2").optional(), reads("src3").optional(),
                    flag("exhausted").keyword().defaults(false)},
         .dtypes = kFp16Fp32,
         .bind = bind_mrgsort2,
         .run = run_mrgsort2}),
};

const OpFamily kFamily{"tile", "Sorting", kOps};

}  // namespace
}  // namespace pypto::tiles
