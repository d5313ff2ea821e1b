# Stops at once, and says what is needed, where the build would otherwise fail minutes later.
include(CheckCXXSourceCompiles)
include(${CMAKE_CURRENT_LIST_DIR}/compiler.cmake)

if(NOT CMAKE_SYSTEM_NAME MATCHES "^(Linux|Darwin)$")
  refuse("the system is ${CMAKE_SYSTEM_NAME}" "It needs Linux or macOS. On Windows, install it under WSL 2.")
endif()
if(NOT processor MATCHES "^(x86_64|aarch64|arm64)$")
  refuse("the processor is ${processor}" "It needs x86-64 or aarch64 (arm64).")
endif()
if(NOT CMAKE_SIZEOF_VOID_P EQUAL 8)
  refuse("the compiler makes 32-bit code" "It needs a 64-bit system and a 64-bit Python.")
endif()

set(oldest "${oldest_${CMAKE_CXX_COMPILER_ID}}")
if(NOT oldest OR CMAKE_CXX_COMPILER_VERSION VERSION_LESS oldest)
  refuse("${CMAKE_CXX_COMPILER} is ${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}" "${get_a_compiler}")
endif()

# clang takes whichever library it finds.
check_cxx_source_compiles([[
  #include <algorithm>
  #include <bit>
  #include <charconv>
  #include <memory>
  int main() {
    char digits[32] = {};
    std::to_chars(digits, digits + 32, std::bit_cast<double>(0ULL));
    std::ranges::stable_sort(digits);
    return std::make_unique_for_overwrite<int[]>(1) == nullptr;
  }]] HAS_CXX20_LIBRARY)
if(NOT HAS_CXX20_LIBRARY)
  unset(HAS_CXX20_LIBRARY CACHE)  # to be asked again
  refuse("the C++ library of ${CMAKE_CXX_COMPILER} lacks parts of C++20"
         "It needs libstdc++ 12 or libc++ 16, or a newer one. On macOS it needs a target of 13.3 or later.")
endif()
