cmake_minimum_required(VERSION 3.26)
project(pypto_pro LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2" CACHE STRING "" FORCE)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(default_isas baseline avx2 avx512)
else()
  set(default_isas baseline)
endif()
set(PYPTO_ISAS "${default_isas}" CACHE STRING "Instruction sets to build the vector kernels for")
set(PYPTO_SANITIZE "" CACHE STRING "Value of -fsanitize=, such as address,undefined or thread")

find_package(Threads REQUIRED)
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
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
     src/ir/*.cpp src/analysis/*.cpp src/opt/*.cpp src/passes/*.cpp src/jit/*.cpp src/debug/*.cpp)
list(REMOVE_ITEM core_sources ${isa_sources} ${binding_sources} ${compiler_sources})

# Parsing these again for each file would be a third of the build.
set(library_headers <algorithm> <array> <atomic> <bit> <charconv> <cmath> <functional> <map> <memory> <mutex>
    <optional> <span> <stdexcept> <string> <unordered_map> <unordered_set> <vector>)
set(common_headers ${library_headers} <chrono> <deque> <ranges> <set> src/ir/module.h src/ir/op.h)

# Object libraries, because operation families and kernels register themselves at load.
add_library(core OBJECT ${core_sources})
target_link_libraries(core PUBLIC settings Threads::Threads)
target_precompile_headers(core PRIVATE ${common_headers} src/machine/launch.h)

# These run once for each kernel, not for each element; -O1 builds them in half the time.
add_library(compiler OBJECT ${compiler_sources})
target_link_libraries(compiler PUBLIC settings)
target_precompile_headers(compiler PRIVATE ${common_headers})

nanobind_add_module(_core NOMINSIZE NOSTRIP NB_SUPPRESS_WARNINGS ${binding_sources})
target_link_libraries(_core PRIVATE core compiler)
target_precompile_headers(_core PRIVATE ${common_headers} <nanobind/nanobind.h>)
if(NOT PYPTO_SANITIZE)
  target_compile_options(compiler PRIVATE -O1)
  target_compile_options(_core PRIVATE -O1)
  target_compile_options(nanobind-static PRIVATE -O1)
endif()

set(flags_baseline "")
set(flags_avx2 -mavx2 -mfma -mf16c -mbmi2 -mpopcnt)
set(flags_avx512 ${flags_avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl -mprefer-vector-width=512)
# Linked last and in ascending order: of a library template that was not inlined, the linker keeps
# the first copy, which must be one that every CPU can run.
foreach(isa IN LISTS PYPTO_ISAS)
  add_library(kernels_${isa} OBJECT ${isa_sources})
  target_link_libraries(kernels_${isa} PRIVATE settings)
  target_compile_definitions(kernels_${isa} PRIVATE PYPTO_ISA=${isa})
  target_compile_options(kernels_${isa} PRIVATE -O3 ${flags_${isa}})
  target_precompile_headers(kernels_${isa} PRIVATE ${library_headers})
  target_link_libraries(_core PRIVATE kernels_${isa})
endforeach()

if(SKBUILD)
  install(TARGETS _core LIBRARY DESTINATION pypto_pro)
elseif(NOT PYPTO_SANITIZE)  # which stays in its build folder, beside the usual extension
  set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_SOURCE_DIR}/python/pypto_pro)
endif()
