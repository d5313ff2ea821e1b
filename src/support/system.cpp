#include "support/system.h"

#if defined(__x86_64__)
#include <cpuid.h>
#endif
#if defined(__linux__)
#include <sched.h>
#endif

#include <algorithm>
#include <climits>
#include <fstream>
#include <thread>

#include "support/text.h"

namespace pypto {
namespace {

int cpus_in_affinity_mask() {
#if defined(__linux__)
  cpu_set_t cpus;
  if (sched_getaffinity(0, sizeof(cpus), &cpus) == 0) return CPU_COUNT(&cpus);
#endif
  return std::max(static_cast<int>(std::thread::hardware_concurrency()), 1);
}

// Without a quota, version 2 says "max" and version 1 says -1.
std::optional<int> quota_of_group(const std::string& folder, bool is_version_2) {
  int64_t time = 0;
  int64_t period = 0;
  if (is_version_2) {
    std::ifstream(folder + "/cpu.max") >> time >> period;
  } else {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> time;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  if (time <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(std::min<int64_t>((time - 1) / period + 1, INT_MAX));
}

}  // namespace

int x86_level() {
#if defined(__x86_64__)
  // The builtin also asks whether the system saves the wide registers, but clang 14's knows too few features.
  const auto has_in_ecx = [](unsigned leaf, unsigned bits) {
    unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
    return __get_cpuid(leaf, &eax, &ebx, &ecx, &edx) != 0 && (ecx & bits) == bits;
  };
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") || !__builtin_cpu_supports("bmi") ||
      !__builtin_cpu_supports("bmi2") || !has_in_ecx(1, bit_F16C | bit_MOVBE | bit_POPCNT) ||
      !has_in_ecx(0x80000001, bit_LZCNT))
    return 1;
  const bool has_avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                          __builtin_cpu_supports("avx512cd") && __builtin_cpu_supports("avx512dq") &&
                          __builtin_cpu_supports("avx512vl");
  return has_avx512 ? 4 : 3;
#else
  return 1;
#endif
}

int usable_cpus() { return std::min(cpus_in_affinity_mask(), cpu_quota().value_or(INT_MAX)); }

std::optional<int> cpu_quota(const std::string& root) {
  std::optional<int> tightest;
  std::ifstream groups(root + "/proc/self/cgroup");
  // Each line is number:controllers:path, and that of version 2 names no controller.
  for (std::string number, controllers, path; std::getline(groups, number, ':') &&
                                              std::getline(groups, controllers, ':') &&
                                              std::getline(groups, path);) {
    const bool is_version_2 = controllers.empty();
    if (!is_version_2 && std::ranges::count(words(controllers), "cpu") == 0) continue;
    const std::string mount = root + (is_version_2 ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu");
    // Its parents' quotas bind too, and a container may see its own group only at the top.
    for (size_t end = path.size(); end != std::string::npos; end = path.rfind('/')) {
      path.resize(end);
      const std::optional<int> quota = quota_of_group(mount + path, is_version_2);
      if (quota && (!tightest || *quota < *tightest)) tightest = quota;
    }
  }
  return tightest;
}

}  // namespace pypto
