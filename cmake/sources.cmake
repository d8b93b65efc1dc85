# Finding the source files, and compiling them a folder at a time.

# A file that comes or goes touches its folder. (CONFIGURE_DEPENDS would start CMake on every ./run.)
function(watch_folders_of)
  list(TRANSFORM ARGN REPLACE "/[^/]+$" "" OUTPUT_VARIABLE folders)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${folders})
endfunction()

# The .cc files in the given folders of src/.
function(sources_in result)
  list(TRANSFORM ARGN REPLACE "(.+)" "${PROJECT_SOURCE_DIR}/src/\\1/*.cc" OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE files ${patterns})
  watch_folders_of(${files})
  set(${result} ${files} PARENT_SCOPE)
endfunction()

# A unity build: each folder is one translation unit, so its headers are parsed and their templates are
# instantiated once. A file stays alone if it has flags of its own, or if Highway includes it once for each
# instruction set.
function(compile_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  get_target_property(files ${target} SOURCES)
  foreach(file ${files})
    file(STRINGS ${file} is_multi_target REGEX "hwy/foreach_target.h")
    if(NOT is_multi_target)
      file(RELATIVE_PATH path ${PROJECT_SOURCE_DIR} ${file})
      cmake_path(GET path PARENT_PATH folder)
      string(MAKE_C_IDENTIFIER ${folder} group)
      set_source_files_properties(${file} PROPERTIES UNITY_GROUP ${group})
    endif()
  endforeach()
endfunction()

# Parses the libraries' headers that most units of a target include only once: the usual ones, and those given.
function(precompile_headers target)
  target_precompile_headers(${target} PRIVATE <algorithm> <array> <chrono> <cmath> <filesystem> <functional> <map>
    <memory> <mutex> <optional> <ranges> <set> <span> <string> <thread> <vector> <fmt/format.h> <fmt/ranges.h> ${ARGN})
endfunction()

# For code that takes none of a step's time. It then compiles in half the time, and can go into a shared library.
function(optimize_lightly target)
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-Og>)
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON)
endfunction()
