# Which compilers will do, and whether there is one at all. This comes before project(), whose own error names no cure.
include_guard()

set(oldest_GNU 12)
set(oldest_Clang 14)
set(oldest_AppleClang 15)
set(get_a_compiler "It needs g++ ${oldest_GNU}, clang ${oldest_Clang} or Xcode ${oldest_AppleClang}, or a newer one. \
Install one and name it in CXX, as in `CXX=g++-${oldest_GNU} pip install .`")

function(refuse problem cure)
  # The leading blanks keep CMake from wrapping the lines.
  message(FATAL_ERROR " pypto-pro-cpu cannot be built here: ${problem}.\n ${cure}")
endfunction()

# Where the user names none, the build backend names the one that built Python.
if(NOT CMAKE_CXX_COMPILER AND NOT "$ENV{CXX}" STREQUAL "")
  get_filename_component(named_compiler "$ENV{CXX}" PROGRAM PROGRAM_ARGS its_arguments)
  if(NOT EXISTS "${named_compiler}")
    refuse("the C++ compiler $ENV{CXX} was not found" "${get_a_compiler}")
  endif()
endif()
