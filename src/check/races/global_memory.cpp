#include "check/races/global_memory.h"

#include <algorithm>
#include <numeric>

#include "analysis/parameter_uses.h"
#include "check/footprint.h"
#include "machine/launch.h"

namespace pypto::check {
namespace {

Range host_range(const Argument& argument) {
  const auto first = static_cast<int64_t>(reinterpret_cast<uintptr_t>(argument.storage));
  return {first, first + argument.size};
}

}  // namespace

GlobalMemory::GlobalMemory(Launch& launch, bool judges_barriers)
    : launch_(launch), views_(launch.arguments.size()) {
  const std::vector<Argument>& arguments = launch.arguments;
  const std::vector<ParameterUse> uses = parameter_uses(launch.executable.module());
  std::vector<size_t> by_address(arguments.size());
  std::iota(by_address.begin(), by_address.end(), 0);
  std::ranges::sort(by_address, {}, [&](size_t index) { return host_range(arguments[index]).first; });
  for (size_t next = 0; next < by_address.size();) {
    Storage& storage = *storages_.emplace_back(std::make_unique<Storage>());
    Range whole = host_range(arguments[by_address[next]]);
    bool only_accumulates = !judges_barriers;
    storage.number = by_address[next];
    do {
      const size_t index = by_address[next];
      whole = whole.hull(host_range(arguments[index]));
      views_[index] = {&storage, host_range(arguments[index]).first - whole.first};
      storage.number = std::min(storage.number, index);
      const int64_t list = arguments[index].list;
      storage.is_written |= list < 0 ? uses[index].is_written : uses[list].writes_listed;
      only_accumulates &= list < 0 && !uses[index].is_read && !uses[index].is_stored;
    } while (++next < by_address.size() && host_range(arguments[by_address[next]]).first < whole.end);
    storage.bytes = whole.size();
    if (storage.is_written && !only_accumulates) storage.shadow = Shadow(whole.size());
  }
}

std::string GlobalMemory::name(int64_t argument) const {
  return cat({"tensor `", launch_.name_of(argument), "`"});
}

std::string GlobalMemory::elements(int64_t argument, Range in_shadow) const {
  const Type& type = launch_.parameter_of(argument).type;
  const int64_t start = extent(argument).first;
  const int64_t size = width(type.dtype);
  return array_elements(std::span(launch_.arguments[argument].shape)
                            .first(launch_.arguments[argument].list < 0 ? type.shape.size() : 0),
                        (in_shadow.first - start) / size, (in_shadow.end - 1 - start) / size);
}

Range GlobalMemory::extent(int64_t argument) const {
  const Argument& given = launch_.arguments[argument];
  const Type& type = launch_.parameter_of(argument).type;
  int64_t count = 1;
  for (int64_t axis = 0; axis < type.rank(); ++axis)
    count = far_mul(count, type.shape[axis] == kDynamic ? given.shape[axis] : type.shape[axis]);
  const int64_t bytes =
      type.kind == Kind::Tensor && given.list < 0 ? far_mul(count, bits(type.dtype)) / 8 : given.size;
  const int64_t shift = views_[argument].shift;
  return {shift + given.offset, shift + std::min(given.offset + bytes, given.size)};
}

}  // namespace pypto::check
