# find_package(gradus) gives the target gradus::gradus.
if(TARGET gradus::gradus)
  return()
endif()
get_filename_component(_gradus_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

add_library(gradus::gradus SHARED IMPORTED)
set_target_properties(gradus::gradus PROPERTIES
  IMPORTED_LOCATION "${_gradus_prefix}/lib/libgradus.so"
  IMPORTED_SONAME libgradus.so
  INTERFACE_INCLUDE_DIRECTORIES "${_gradus_prefix}/include"
  INTERFACE_COMPILE_FEATURES cxx_std_20)

# A program has one libstdc++. That is the compiler's if it is new enough for gradus, and else the bundled one.
set(_gradus_runtime "${_gradus_prefix}/lib/gradus/libstdc++.so.6" "${_gradus_prefix}/lib/gradus/libgcc_s.so.1")
if(EXISTS "${_gradus_prefix}/lib/gradus/libstdc++.so.6")
  include(CheckCXXSourceCompiles)
  include(CMakePushCheckState)
  cmake_push_check_state(RESET)
  set(CMAKE_REQUIRED_QUIET ON)
  set(CMAKE_REQUIRED_LIBRARIES gradus::gradus)
  check_cxx_source_compiles("#include <gradus/graph.h>\nint main() { gradus::Graph graph; }" GRADUS_FITS_OWN_RUNTIME)
  cmake_pop_check_state()
  if(NOT GRADUS_FITS_OWN_RUNTIME)
    set_property(TARGET gradus::gradus PROPERTY INTERFACE_LINK_LIBRARIES "${_gradus_runtime}")
  endif()
endif()
unset(_gradus_runtime)
unset(_gradus_prefix)
