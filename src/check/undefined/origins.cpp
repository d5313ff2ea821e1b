#include "check/undefined/origins.h"

#include <algorithm>

namespace pypto::check {
namespace {

constexpr size_t kFirstSamples = 16;
constexpr size_t kLatestSamples = 48;

struct CauseInfo {
  std::string_view code;
  Severity severity;  // once it reaches GM
  const char* what;
  const char* source;  // "#" stands for the name
  const char* help;
};

constexpr CauseInfo kCauses[] = {
    {},
    {"suspicious", Severity::Note, "a value that a partial mask reset to 0",
     "inactive lanes of # become 0 here",
     "a masked operation does not keep inactive lanes: compute into another register, and merge with "
     "vf.select"},
    {"not-finite", Severity::Warning, "a NaN or an infinity", "it first appears here",
     "look for overflow, division by zero, or the root or logarithm of a negative number"},
    {"uninitialized", Severity::Warning, "data from beyond a tile", "this reads past the end of #",
     "mask those lanes off before they are used, or declare the tile as large as what is read"},
    {"uninitialized", Severity::Warning, "stale data", "this load leaves the rest of # as it was",
     "give every tile that follows the load the same valid shape, or fill the rest with pl.fillpad; pad= "
     "alone fills nothing"},
    {"uninitialized", Severity::Warning, "stale data", "this reads a part of # that was never written",
     "give every tile that follows the load the same valid shape, mask the tail, or fill it with pl.fillpad; "
     "pad= alone fills nothing"},
    {"uninitialized", Severity::Error, "undefined data", "this shuffle reads an inactive lane",
     "use the result only where the source lane takes part"},
    {"uninitialized", Severity::Error, "undefined data", "# is read here, but may never have been assigned",
     "give it a value before the loop or the branch"},
    {"uninitialized", Severity::Error, "undefined data", "this element of # was never assigned",
     "an array starts as garbage: assign each element before it is read"},
    {"uninitialized", Severity::Error, "undefined data", "# is read here, but was never written",
     "buffers start as garbage: load or fill the tile first, start a sum with pl.matmul, and check that "
     "next() gives the slot that was written"},
};

const CauseInfo& info(Cause cause) { return kCauses[static_cast<size_t>(cause)]; }

}  // namespace

Mark Origins::mark(const Origin& origin) {
  const auto find = [&] {
    return std::find(origins_.begin(), origins_.begin() + count_, origin) - origins_.begin();
  };
  if (const int64_t known = find(); known < count_ && origins_[known] == origin)
    return static_cast<Mark>(known);
  const std::lock_guard lock(mutex_);
  const int64_t index = find();
  // Data from further origins is not followed.
  if (index == std::ssize(origins_)) return 0;
  if (index == count_) {
    origins_[index] = origin;
    ++count_;
  }
  return static_cast<Mark>(index);
}

Finding Origins::describe(Mark mark, Text fate, Party user) const {
  const Origin& origin = origins_[mark];
  const CauseInfo& cause = info(origin.cause);
  std::string source = cause.source;
  if (const size_t gap = source.find('#'); gap != std::string::npos)
    source.replace(gap, 1, origin.name.empty() ? "its operand" : cat({"`", origin.name, "`"}));
  Finding finding{
      std::string(cause.code),
      cause.severity,
      cat({cause.what, origin.name.empty() ? "" : cat({" of `", origin.name, "`"}), " ", cat(fate)}),
      cause.help,
      {std::move(user), {origin.instr->location, source}}};
  if (origin.reduction != nullptr)
    finding.parties.push_back({origin.reduction->location, "this reduction takes it in"});
  return finding;
}

void Origins::report_use(const Exec& x, Mark mark, std::string_view use, int lane) const {
  const Origin& origin = origins_[mark];
  if (origin.cause <= Cause::NotFinite) return;
  context_.findings.add({"uninitialized", Severity::Error, x.instr().location, origin.instr->location}, [&] {
    Finding finding =
        describe(mark, {"is used ", use}, {x.instr().location, cat({"used here, ", x.who(lane)})});
    return Wording{std::move(finding.message), std::move(finding.help), std::move(finding.parties)};
  });
}

Stamp Origins::writer_at(int64_t argument, int64_t address) const {
  Shadow& shadow = context_.gm.view(argument).storage->shadow;
  Stamp writer;
  if (address < shadow.size())
    shadow.for_each_writer({address, address + 1}, [&](const Stamp& stamp, Range) { writer = stamp; });
  return writer;
}

void Origins::stored_to_gm(const Exec& x, Mark mark, int64_t argument, Range bytes, bool is_atomic) {
  const int64_t shift = context_.gm.view(argument).shift;
  bytes = {bytes.first + shift, bytes.end + shift};
  Sample sample{argument, bytes, is_atomic ? Stamp{} : writer_at(argument, bytes.first), x.who()};
  const std::lock_guard lock(mutex_);
  Leak& leak = leaks_[{x.instr().location, mark}];
  if (leak.samples.size() < kFirstSamples + kLatestSamples) leak.samples.push_back(std::move(sample));
  else leak.samples[kFirstSamples + leak.count % kLatestSamples] = std::move(sample);
  ++leak.count;
}

bool Origins::survives(const Sample& sample) const {
  const auto still_there = [&](int64_t address) {
    const Stamp last = writer_at(sample.argument, address);
    return last.instr == sample.writer.instr && last.time == sample.writer.time &&
           last.block == sample.writer.block;
  };
  return sample.writer.empty() || still_there(sample.bytes.first) || still_there(sample.bytes.end - 1);
}

void Origins::report_outputs() const {
  for (const auto& [key, leak] : leaks_) {
    const auto sample = std::ranges::find_if(leak.samples, [&](const Sample& one) { return survives(one); });
    if (sample == leak.samples.end()) continue;
    const GlobalMemory& gm = context_.gm;
    Finding finding =
        describe(key.second,
                 {"reaches ", gm.name(sample->argument), ", ", gm.elements(sample->argument, sample->bytes)},
                 {key.first, cat({"stored here, ", sample->who})});
    // Tails of garbage pass through a workspace as harmlessly as through a tile.
    if (gm.view(sample->argument).storage->is_read_back && origins_[key.second].cause != Cause::NotFinite)
      finding.severity = Severity::Note;
    finding.count = leak.count;
    context_.findings.add(finding);
  }
}

}  // namespace pypto::check
