// What differs between processors and operating systems, apart from the vector kernels. All else is POSIX.
#pragma once

#include <optional>
#include <string>

namespace pypto {

// The highest x86-64 microarchitecture level that this CPU runs, if that is 3 or 4; otherwise 1.
int x86_level();

// Those that this process may run on, or as many as its container's quota pays for if that is fewer.
int usable_cpus();

// The tightest CPU quota of this process's control groups, rounded up. `root` is where / is, for tests.
std::optional<int> cpu_quota(const std::string& root = {});

// Before entering machine code that another thread has written. Arm may have fetched what was there earlier.
inline void refetch_instructions() {
#if defined(__aarch64__)
  asm volatile("isb" : : : "memory");
#endif
}

}  // namespace pypto
