#include "check/findings.h"

#include <algorithm>
#include <tuple>

namespace pypto::check {
namespace {

uint64_t mix(uint64_t hash, uint64_t value) {
  hash = (hash ^ value) * 0x9E3779B97F4A7C15;
  return hash ^ (hash >> 29);
}

uint64_t fingerprint(const FindingKey& key) {
  uint64_t hash = mix(std::hash<std::string_view>{}(key.code.name), static_cast<uint64_t>(key.severity));
  hash = mix(mix(hash, static_cast<uint64_t>(key.first)), static_cast<uint64_t>(key.second));
  return mix(hash, key.variant);
}

LocationId place(const Finding& finding, size_t party) {
  return party < finding.parties.size() ? finding.parties[party].location : LocationId::Unknown;
}

}  // namespace

void Findings::add(const Finding& finding) {
  add(
      {{finding.code, finding.kind},
       finding.severity,
       place(finding, 0),
       place(finding, 1),
       mix(mix(finding.variant, std::hash<std::string_view>{}(finding.kind)), finding.axis)},
      [&] { return Wording{finding.message, finding.help, finding.parties, finding.axis}; }, finding.count);
}

Finding* Findings::find(const FindingKey& key) {
  const auto found = findings_.find(fingerprint(key));
  return found != findings_.end() ? &found->second : nullptr;
}

Finding& Findings::insert(const FindingKey& key, Wording wording) {
  return findings_[fingerprint(key)] = {std::string(key.code.name),
                                        key.severity,
                                        std::move(wording.message),
                                        std::move(wording.help),
                                        std::move(wording.parties),
                                        0,
                                        key.variant,
                                        key.code.kind,
                                        wording.axis};
}

std::vector<Finding> Findings::sorted() const {
  const std::lock_guard lock(mutex_);
  std::vector<Finding> all;
  all.reserve(findings_.size());
  for (const auto& [key, finding] : findings_) all.push_back(finding);
  std::ranges::sort(all, {}, [](const Finding& finding) {
    return std::tuple(-static_cast<int>(finding.severity), place(finding, 0), place(finding, 1),
                      std::string_view(finding.message));
  });
  return all;
}

}  // namespace pypto::check
