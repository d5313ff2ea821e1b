# With CMAKE_UNITY_BUILD, which pyproject.toml sets, a folder's files are compiled as one. They then instantiate
# the library's templates once between them, which is most of what they cost.

# By these a file registers its contents at load, so each file gets its own. Any other name must be unique in its folder.
set(registration_names kBindings kFamily kInlined kKernels kOps kPrinters kProvided kRules)

function(compile_by_folder target)
  get_target_property(sources ${target} SOURCES)
  # These files hold few templates, and reuse the names of their operands.
  list(FILTER sources EXCLUDE REGEX "/src/ops/(cube|memory|tile|vf/memory)/")
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR}/src)
    string(MAKE_C_IDENTIFIER ${folder} group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
  if(CMAKE_UNITY_BUILD)  # g++ is 5% faster on such large files if it collects no garbage below 512 MiB
    target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:--param=ggc-min-heapsize=524288>)
  endif()

  set(renames "#define PYPTO_PASTE(a, b) a##b\n#define PYPTO_OWN(name, file) PYPTO_PASTE(name, file)\n")
  foreach(name IN LISTS registration_names)
    string(APPEND renames "#define ${name} PYPTO_OWN(${name}_, PYPTO_FILE)\n")
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP UNITY_BUILD_UNIQUE_ID PYPTO_FILE
                                             UNITY_BUILD_CODE_BEFORE_INCLUDE "${renames}")
endfunction()
