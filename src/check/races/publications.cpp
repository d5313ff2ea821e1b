#include "check/races/publications.h"

#include <algorithm>

namespace pypto::check {
namespace {

constexpr size_t kElementsKept = 256;
constexpr size_t kReleasesKept = 32;

uint64_t key_of(const Moment& core, int thread) {
  return uint64_t{core.block} << 32 | core.core() << 16 | thread;
}

}  // namespace

uint64_t Acquired::at(uint32_t element) const {
  if (!known_) return 0;
  const auto found = std::ranges::lower_bound(known_->elements, std::pair(element, uint64_t{0}));
  return found != known_->elements.end() && found->first == element ? std::max(found->second, known_->floor)
                                                                    : known_->floor;
}

bool Acquired::includes(const Known& other) const {
  if (!known_ || other.latest > known_->latest || other.floor > known_->floor) return false;
  auto own = known_->elements.begin();
  const auto end = known_->elements.end();
  for (const auto& [element, number] : other.elements) {
    while (own != end && own->first < element) ++own;
    if (number > known_->floor && (own == end || own->first != element || own->second < number)) return false;
  }
  return true;
}

void Acquired::join(const Acquired& other) {
  if (!other.known_ || other.known_ == known_) return;
  if (!known_ || other.includes(*known_)) known_ = other.known_;
  else if (!includes(*other.known_)) merge(*other.known_);
}

void Acquired::add(uint32_t element, uint64_t number) {
  if (!known_) known_ = std::make_shared<Known>();
  merge({{{element, number}}, 0, number});
}

void Acquired::merge(const Known& other) {
  Known both{{}, std::max(known_->floor, other.floor), std::max(known_->latest, other.latest)};
  auto& elements = both.elements;
  elements.reserve(known_->elements.size() + other.elements.size());
  std::ranges::merge(known_->elements, other.elements, std::back_inserter(elements));
  if (elements.size() > 2 * kElementsKept) {
    auto by_age = elements;
    std::ranges::nth_element(by_age, by_age.end() - kElementsKept, {},
                             [](const auto& one) { return one.second; });
    both.floor = std::max(both.floor, (by_age.end() - kElementsKept)->second);
  }
  size_t kept = 0;
  for (size_t next = 0; next < elements.size(); ++next) {
    const bool is_superseded = next + 1 < elements.size() && elements[next + 1].first == elements[next].first;
    if (!is_superseded && elements[next].second > both.floor) elements[kept++] = elements[next];
  }
  elements.resize(kept);
  known_ = std::make_shared<const Known>(std::move(both));
}

Publications::Element* Publications::find(const Byte* address) {
  const auto found = elements_.find(address);
  return found != elements_.end() ? &found->second : nullptr;
}

Publications::Element& Publications::at(const Byte* address) {
  return elements_.try_emplace(address, Element{static_cast<uint32_t>(elements_.size())}).first->second;
}

void Publications::release(Element& element, const Moment& core, int thread, const Times& times,
                           bool reaches_device) {
  std::vector<Release>& releases = by_thread_[key_of(core, thread)];
  for (auto known = releases.rbegin(); known != releases.rend() && known->times == times; ++known) {
    if (known->element == element.id && (known->reaches_device || !reaches_device)) return;
  }
  if (releases.size() == kReleasesKept) {
    const Release& oldest = releases[0];
    Release& next = releases[1];
    next.number = oldest.number;
    next.element = next.element == oldest.element ? next.element : kAnyElement;
    next.reaches_device |= oldest.reaches_device;
    for (size_t pipe = 0; pipe < times.size(); ++pipe)
      next.times[pipe] = std::max(next.times[pipe], oldest.times[pipe]);
    releases.erase(releases.begin());
  }
  releases.push_back({++count_, element.id, reaches_device, times});
  element.released.add(element.id, count_);
}

bool Publications::covers(const Acquired& acquired, const Moment& earlier, int thread, bool same_core) const {
  const auto found = by_thread_.find(key_of(earlier, thread));
  return found != by_thread_.end() && std::ranges::any_of(found->second, [&](const Release& release) {
           return (same_core || release.reaches_device) &&
                  earlier.time <= release.times[earlier.agent % kAgentsPerCore] &&
                  release.number <=
                      (release.element == kAnyElement ? acquired.latest() : acquired.at(release.element));
         });
}

}  // namespace pypto::check
