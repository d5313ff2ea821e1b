#include "check/undefined/origins.h"

#include <algorithm>

namespace pypto::check {
namespace {

struct CauseInfo {
  std::string_view code;
  const char* what;
  const char* source;  // "#" stands for the name
  const char* help;
};

constexpr const char* kNarrowOrFill =
    "give every tile that follows the load the same valid shape, mask the tail, or fill it with pl.fillpad; "
    "pad= alone fills nothing";
constexpr const char* kReadLessOrStoreMore =
    "read only what that launch computed, or let it fill its tail with pl.fillpad before it stores";
constexpr const char* kAllocateZeros =
    "torch.empty holds garbage on the device: allocate it with torch.zeros, or write all that is read";

constexpr CauseInfo kCauses[] = {
    {},
    {"suspicious", "a value that a partial mask reset to 0", "inactive lanes of # become 0 here",
     "a masked operation does not keep inactive lanes: compute into another register, and merge with "
     "vf.select"},
    {"out-of-bounds", "data from past the end of an axis",
     "this load runs on into the next row or batch of #",
     "for a tail, narrow the tile with pl.set_validshape first; to cross rows on purpose, load from a view "
     "of "
     "that shape"},
    {"not-finite", "a NaN or an infinity", "it first appears here",
     "look for overflow, division by zero, or the root or logarithm of a negative number"},
    {"uninitialized", "data from beyond a tile", "this reads past the end of #",
     "mask those lanes off before they are used, or declare the tile as large as what is read"},
    {"uninitialized", "stale data", "this has no values for a part of #, and leaves it as it was",
     "narrow the valid shapes to the rows and columns that exist"},
    {"uninitialized", "stale data", "this load leaves the rest of # as it was", kNarrowOrFill},
    {"uninitialized", "stale data", "this reads a part of # where an earlier launch stored garbage",
     kReadLessOrStoreMore},
    {"uninitialized", "stale data", "this reads a part of # that was never written", kNarrowOrFill},
    {"uninitialized", "stale data", "this reads a part of # where an earlier launch stored garbage",
     kReadLessOrStoreMore},
    {"uninitialized", "undefined data", "this reads a part of # that was never written", kAllocateZeros},
    {"uninitialized", "undefined data", "this shuffle reads an inactive lane",
     "use the result only where the source lane takes part"},
    {"uninitialized", "undefined data", "# is read here, but may never have been assigned",
     "give it a value before the loop or the branch"},
    {"uninitialized", "undefined data", "this element of # was never assigned",
     "an array starts as garbage: assign each element before it is read"},
    {"uninitialized", "undefined data", "this reads a part of # that an earlier launch computed from garbage",
     "check that launch with notes, which name the store"},
    {"uninitialized", "undefined data", "# is read here, but was never written", kAllocateZeros},
    {"uninitialized", "undefined data", "# is read here, but was never written",
     "buffers start as garbage: load or fill the tile first, start a sum with pl.matmul, and check that "
     "next() gives the slot that was written"},
};
static_assert(std::size(kCauses) == static_cast<size_t>(Cause::Unwritten) + 1);

constexpr CauseInfo kLeftByTileOperation{
    "uninitialized", "stale data", "this leaves the rest of # as its earlier, wider run made it",
    "give every tile that follows the same valid shape, or fill the rest first"};

const CauseInfo& info_of(const Origin& origin) {
  const bool is_computed = origin.cause == Cause::Stale && origin.instr->pipe == PipeType::V;
  return is_computed ? kLeftByTileOperation : kCauses[static_cast<size_t>(origin.cause)];
}

// The last marks are kept for one origin of each gravity.
constexpr int kFreeMarks = Origins::kFirstReserved - 2 * static_cast<int>(std::size(kCauses));

}  // namespace

Mark Origins::mark(const Origin& origin) {
  const auto find = [&](const auto& matches) {
    const auto known = std::span(origins_).first(count_);
    const auto found = std::ranges::find_if(known, matches);
    return static_cast<Mark>(found != known.end() ? found - known.begin() : 0);
  };
  const auto is_same = [&](const Origin& other) { return other == origin; };
  if (const Mark known = find(is_same)) return known;
  const std::lock_guard lock(mutex_);
  if (const Mark known = find(is_same)) return known;
  // With so many origins, the report may name another one's line, but the verdict holds.
  const auto is_as_grave = [&](const Origin& other) { return gravity(other) == gravity(origin); };
  if (const Mark similar = count_ >= kFreeMarks ? find(is_as_grave) : 0) return similar;
  origins_[count_] = origin;
  return static_cast<Mark>(count_++);
}

Mark Origins::mixed(Mark mark, const Instr& mixer) {
  Origin origin = origins_[mark];
  if (!origin.is_garbage() || origin.mixer != nullptr) return mark;
  origin.mixer = &mixer;
  return this->mark(origin);
}

Finding Origins::describe(Mark mark, Text fate, Party user) const {
  const Origin& origin = origins_[mark];
  const CauseInfo& cause = info_of(origin);
  std::string source = cause.source;
  if (const size_t gap = source.find('#'); gap != std::string::npos)
    source.replace(gap, 1, origin.name.empty() ? "its operand" : cat({"`", origin.name, "`"}));
  // Other data is an error wherever it goes.
  const bool names_mixer = origin.mixer != nullptr && origin.cause < Cause::Shuffled;
  Finding finding{std::string(cause.code),
                  Severity::Error,
                  cat({cause.what, origin.name.empty() ? "" : cat({" of `", origin.name, "`"}),
                       names_mixer ? " is mixed into a result that " : " ", cat(fate)}),
                  cause.help,
                  {std::move(user), {origin.instr->location, source}}};
  if (!names_mixer) return finding;
  const Flow flow = origin.mixer->op->flow;
  finding.parties.push_back({origin.mixer->location, flow == Flow::RowReduce || flow == Flow::ColumnReduce
                                                         ? "this reduction takes it in"
                                                         : "this combines it with defined data"});
  return finding;
}

void Origins::report_use(const Exec& x, Mark mark, std::string_view use, int lane) const {
  const Origin& origin = origins_[mark];
  if (!origin.is_garbage() && origin.cause != Cause::Surplus) return;
  const Severity severity = origin.is_garbage() ? Severity::Error : Severity::Warning;
  context_.findings.add(
      {kCauses[static_cast<size_t>(origin.cause)].code, severity, x.instr().location, origin.instr->location},
      [&] {
        Finding finding =
            describe(mark, {"is used ", use}, {x.instr().location, cat({"used here, ", x.who(lane)})});
        return Wording{std::move(finding.message), std::move(finding.help), std::move(finding.parties)};
      });
}

}  // namespace pypto::check
