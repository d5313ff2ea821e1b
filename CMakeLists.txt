cmake_minimum_required(VERSION 3.26)
include(cmake/compiler.cmake)
project(pypto_pro LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2" CACHE STRING "" FORCE)

set(processor ${CMAKE_SYSTEM_PROCESSOR})
if(CMAKE_OSX_ARCHITECTURES)
  set(processor ${CMAKE_OSX_ARCHITECTURES})
endif()
include(cmake/requirements.cmake)
include(cmake/unity.cmake)

if(processor STREQUAL "x86_64")
  set(default_isas baseline avx2 avx512)
else()
  set(default_isas baseline)
endif()
set(PYPTO_ISAS "${default_isas}" CACHE STRING "Instruction sets to build the vector kernels for")
option(PYPTO_EMULATE_AVX512 "Build the AVX-512 kernels so that a CPU with AVX2 runs them, for tests")
set(PYPTO_SANITIZE "" CACHE STRING "Value of -fsanitize=, such as address,undefined or thread")

find_package(Threads REQUIRED)
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

add_library(settings INTERFACE)
target_include_directories(settings INTERFACE src)
# A kernel's operations each round once, so the compiler must never fuse them. On-chip buffers are
# bytes that kernels view under several types.
target_compile_options(settings INTERFACE -ffp-contract=off -fno-math-errno -fno-trapping-math
  -fno-strict-aliasing -Wall -Wextra -Wno-missing-field-initializers -Wno-psabi)
if(PYPTO_SANITIZE)
  target_compile_options(settings INTERFACE -fsanitize=${PYPTO_SANITIZE} -Og -g1 -D_GLIBCXX_ASSERTIONS)
  target_link_options(settings INTERFACE -fsanitize=${PYPTO_SANITIZE})
endif()

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS src/*.cpp)
file(GLOB isa_sources CONFIGURE_DEPENDS src/numeric/isa/*.cpp)
file(GLOB binding_sources CONFIGURE_DEPENDS src/bindings/*.cpp)
file(GLOB_RECURSE compiler_sources CONFIGURE_DEPENDS
     src/ir/*.cpp src/analysis/*.cpp src/opt/*.cpp src/passes/*.cpp src/jit/*.cpp src/debug/*.cpp
     src/check/cures/*.cpp)
list(REMOVE_ITEM core_sources ${isa_sources} ${binding_sources} ${compiler_sources})

# Parsing these again for each file would be a third of the build.
set(common_headers <algorithm> <array> <atomic> <bit> <charconv> <chrono> <cmath> <deque> <functional> <map> <memory>
    <mutex> <optional> <set> <span> <stdexcept> <string> <unordered_map> <unordered_set> <vector>
    src/ir/module.h src/ir/op.h)

# Object libraries, because operation families and kernels register themselves at load.
add_library(core OBJECT ${core_sources})
target_link_libraries(core PUBLIC settings Threads::Threads)
target_precompile_headers(core PRIVATE ${common_headers} src/machine/launch.h src/ops/prelude.h)

# These run once for each kernel, not for each element; -O1 builds them in half the time.
add_library(compiler OBJECT ${compiler_sources})
target_link_libraries(compiler PUBLIC settings)
target_precompile_headers(compiler PRIVATE ${common_headers})

nanobind_add_module(_core STABLE_ABI NOMINSIZE NOSTRIP NB_SUPPRESS_WARNINGS ${binding_sources})
target_link_libraries(_core PRIVATE core compiler)
get_target_property(nanobind_library _core LINK_LIBRARIES)
list(FILTER nanobind_library INCLUDE REGEX "^nanobind")
# nanobind forgets this header, which libc++ and the limited API do not bring along.
target_compile_options(${nanobind_library} PUBLIC -include stdio.h)
if(NOT PYPTO_SANITIZE)
  foreach(target compiler _core ${nanobind_library})
    target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O1>)
  endforeach()
endif()
foreach(target core compiler _core)
  compile_by_folder(${target})
endforeach()

# For Arm, g++ would hoist the loads of the product until its sums no longer fit the registers.
set(flags_baseline $<$<CXX_COMPILER_ID:GNU>:-fno-schedule-insns>)
set(flags_avx2 -mavx2 -mfma -mf16c -mbmi2 -mpopcnt)
set(flags_avx512 ${flags_avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl -mprefer-vector-width=512)
if(PYPTO_EMULATE_AVX512)
  set(flags_avx512 ${flags_avx2} -O2 -include ${PROJECT_SOURCE_DIR}/tests/support/emulated_avx512.h)
  set_source_files_properties(src/numeric/isa.cpp PROPERTIES COMPILE_DEFINITIONS PYPTO_EMULATE_AVX512)
endif()
# Linked last and in ascending order: of a library template that was not inlined, the linker keeps
# the first copy, which must be one that every CPU can run.
foreach(isa IN LISTS PYPTO_ISAS)
  add_library(kernels_${isa} OBJECT ${isa_sources})
  target_link_libraries(kernels_${isa} PRIVATE settings)
  target_compile_definitions(kernels_${isa} PRIVATE PYPTO_ISA=${isa})
  target_compile_options(kernels_${isa} PRIVATE $<$<CONFIG:Release>:-O3> ${flags_${isa}})
  compile_by_folder(kernels_${isa})
  target_link_libraries(_core PRIVATE kernels_${isa})
endforeach()

if(SKBUILD)
  install(TARGETS _core LIBRARY DESTINATION pypto_pro)
elseif(NOT PYPTO_SANITIZE)  # which stays in its build folder, beside the usual extension
  set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_SOURCE_DIR}/python/pypto_pro)
endif()
