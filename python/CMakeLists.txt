# The package gradus, in python/ of the build folder. The extension is built from nanobind's sources, since
# nanobind_add_module serves only one Python in a build.
file(GLOB nanobind ${GRADUS_PYTHON_PREFIX}/lib/python3.*/site-packages/nanobind)
file(GLOB bindings bindings/*.cc)
watch_folders_of(${bindings})

function(add_extension target suffix prefix version)
  add_library(${target}_nanobind OBJECT EXCLUDE_FROM_ALL ${nanobind}/src/nb_combined.cpp)
  target_include_directories(${target}_nanobind SYSTEM PUBLIC
    ${prefix}/include/python${version} ${nanobind}/include ${nanobind}/ext/robin_map/include)
  target_compile_options(${target}_nanobind PUBLIC -fvisibility=hidden PRIVATE -fno-strict-aliasing -w)
  target_compile_definitions(${target}_nanobind PUBLIC NB_DOMAIN=gradus ${ARGN})
  set_target_properties(${target}_nanobind PROPERTIES EXPORT_COMPILE_COMMANDS OFF POSITION_INDEPENDENT_CODE ON)

  add_library(${target} MODULE EXCLUDE_FROM_ALL ${bindings})
  compile_by_folder(${target})
  target_compile_definitions(${target} PRIVATE GRADUS_VERSION="${PROJECT_VERSION}")
  target_compile_options(${target} PRIVATE -Os)
  target_link_libraries(${target} PRIVATE ${target}_nanobind gradus_trainer)
  set_target_properties(${target} PROPERTIES PREFIX "" OUTPUT_NAME _core SUFFIX ${suffix}
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/gradus)
endfunction()

add_extension(gradus_python .abi3.so ${GRADUS_PYTHON_PREFIX} 3.12 Py_LIMITED_API=0x030C0000)
# Python 3.11 prefers a file that names it.
add_extension(gradus_python311 .cpython-311-x86_64-linux-gnu.so ${GRADUS_PYTHON311_PREFIX} 3.11)
set_target_properties(gradus_python311 PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

file(GLOB modules gradus/*.py gradus/*.pyi gradus/py.typed)
watch_folders_of(${modules})
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/gradus)
foreach(module ${modules})
  cmake_path(GET module FILENAME name)
  file(CREATE_LINK ${module} ${CMAKE_CURRENT_BINARY_DIR}/gradus/${name} SYMBOLIC)
endforeach()
