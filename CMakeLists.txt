cmake_minimum_required(VERSION 3.25)
project(gradus VERSION 0.1.0 LANGUAGES CXX)

option(GRADUS_BUILD_TESTS "Build the tests and the examples" OFF)
option(GRADUS_BUILD_FUZZER "Build the fuzzer, which needs clang" OFF)
set(GRADUS_XLA_PREFIX "" CACHE PATH "A Python environment with the package xla-cpu-pjrt")
set(GRADUS_PYTHON_PREFIX "" CACHE PATH "Python 3.12 with nanobind, for the target gradus_python")
set(GRADUS_PYTHON311_PREFIX "" CACHE PATH "Python 3.11, for the target gradus_python311")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
set(CMAKE_LINK_DEPENDS_NO_SHARED ON)
# Options are designated initializers that leave most fields out. A product and a sum are fused only
# where a kernel says so, so that recomputing a value gives the same bits.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off)
if(BUILD_SHARED_LIBS) # Calls within a library stay as direct as in a program.
  add_compile_options(-fno-semantic-interposition -fvisibility-inlines-hidden)
  string(APPEND CMAKE_SHARED_LINKER_FLAGS " -Wl,-Bsymbolic-functions,--as-needed,--no-undefined")
endif()

find_package(CURL REQUIRED)
find_package(Crc32c CONFIG REQUIRED)
find_package(GIF 5.2 REQUIRED)
find_package(ICU REQUIRED COMPONENTS uc)
find_package(LibArchive REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(PNG 1.6.32 REQUIRED)
find_package(Protobuf CONFIG REQUIRED)
find_package(TIFF 4.5 REQUIRED)
find_package(Threads REQUIRED)
find_package(WebP CONFIG REQUIRED)
find_package(ZLIB REQUIRED)
find_package(dnnl 3.10 CONFIG REQUIRED)
find_package(fmt 11 CONFIG REQUIRED)
find_package(hwy 1.3 CONFIG REQUIRED)
find_package(libheif CONFIG REQUIRED) # From 1.19 on. Its package accepts only its exact version.
find_package(libjpeg-turbo 3 CONFIG REQUIRED)
find_package(nlohmann_json 3.11 CONFIG REQUIRED)
find_package(xbyak 7.37 CONFIG REQUIRED)
find_package(yaml-cpp 0.8 CONFIG REQUIRED)
find_path(HTTPLIB_INCLUDE_DIR httplib.h REQUIRED) # Its CMake package would link TLS and zstd, which the server does without.
find_library(XXHASH_LIBRARY xxhash REQUIRED) # Most systems ship it without a CMake package.

include(cmake/sources.cmake)

# The code of our protobuf messages. It is generated now, so that the linter needs no build.
file(GLOB_RECURSE protos src/*.proto)
set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated}/next)
get_target_property(protoc protobuf::protoc LOCATION)
execute_process(COMMAND ${protoc} -I${PROJECT_SOURCE_DIR}/src --cpp_out=${generated}/next ${protos}
  COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND ${CMAKE_COMMAND} -E copy_directory_if_different ${generated}/next ${generated}/src)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${protos})
list(TRANSFORM protos REPLACE ".*/(src/.+)proto$" "${generated}/\\1pb.cc" OUTPUT_VARIABLE message_sources)
add_library(gradus_messages STATIC ${message_sources})
optimize_lightly(gradus_messages)
target_include_directories(gradus_messages SYSTEM PUBLIC ${generated}/src)
target_link_libraries(gradus_messages PUBLIC protobuf::libprotobuf-lite)

# Files that the program holds as string literals: the script that follows a run for Weights & Biases, and the server's page.
foreach(file train/observers/wandb_follower.py serve/page.html)
  file(READ src/${file} text)
  cmake_path(REPLACE_EXTENSION file .inc OUTPUT_VARIABLE literal)
  file(CONFIGURE OUTPUT ${generated}/src/${literal} CONTENT "R\"text(@text@)text\"\n" @ONLY)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS src/${file})
endforeach()

# The engine: all that include/gradus/ declares.
sources_in(engine_sources base graph ops passes runtime backends nn optim formats/tensorboard)
list(APPEND engine_sources ${PROJECT_SOURCE_DIR}/src/formats/tfrecord.cc)
sources_in(kernel_sources backends/cpu)
sources_in(builder_sources optim backends/xla)
set(portable_sources ${engine_sources})
list(REMOVE_ITEM portable_sources ${kernel_sources} ${builder_sources})
add_library(gradus ${portable_sources})
compile_by_folder(gradus)
precompile_headers(gradus)
add_library(gradus::gradus ALIAS gradus)
target_compile_features(gradus PUBLIC cxx_std_20)
target_include_directories(gradus PUBLIC include PRIVATE src)
set(engine_libraries
  Crc32c::crc32c DNNL::dnnl OpenSSL::Crypto Threads::Threads fmt::fmt hwy::hwy ${XXHASH_LIBRARY}
  ${CMAKE_DL_LIBS})
target_link_libraries(gradus PRIVATE ${engine_libraries})
target_include_directories(gradus SYSTEM PRIVATE ${ICU_INCLUDE_DIRS}) # For its UTF-8 macros alone.
target_link_libraries(gradus PRIVATE gradus_messages)
set_source_files_properties(src/base/normals.cc PROPERTIES SKIP_PRECOMPILE_HEADERS ON
  COMPILE_OPTIONS "$<$<CONFIG:Release>:-O3>;-fno-math-errno")

# The parts of the engine that only build graphs, or hand them to XLA.
add_library(gradus_builders OBJECT ${builder_sources})
compile_by_folder(gradus_builders)
precompile_headers(gradus_builders)
optimize_lightly(gradus_builders)
target_include_directories(gradus_builders PRIVATE include src)
target_link_libraries(gradus_builders PRIVATE ${engine_libraries} gradus_messages)
target_sources(gradus PRIVATE $<TARGET_OBJECTS:gradus_builders>)
# Without PJRT's header the xla back end can print modules, but not run them.
file(GLOB pjrt_hints ${GRADUS_XLA_PREFIX}/lib/python3.*/site-packages/xla_plugins/*/include)
find_path(PJRT_INCLUDE_DIR pjrt_c_api.h HINTS ${pjrt_hints})
if(PJRT_INCLUDE_DIR)
  set_source_files_properties(src/backends/xla/client.cc PROPERTIES COMPILE_OPTIONS "-isystem;${PJRT_INCLUDE_DIR}")
endif()

# The CPU back end. Kernels are compiled for SSE2, AVX2 and AVX-512, and chosen at run time. They keep vectors in
# arrays, which instruction sets without a fixed vector size do not allow.
add_library(gradus_kernels OBJECT ${kernel_sources})
compile_by_folder(gradus_kernels)
precompile_headers(gradus_kernels)
set_target_properties(gradus_kernels PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_include_directories(gradus_kernels PRIVATE include src)
target_link_libraries(gradus_kernels PRIVATE ${engine_libraries} xbyak::xbyak)
target_compile_options(gradus_kernels PRIVATE $<$<CONFIG:Release>:-O3>)
target_compile_definitions(gradus_kernels PRIVATE
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_AVX3_DL|HWY_AVX3_ZEN4|HWY_AVX3_SPR|HWY_AVX10_2|HWY_ALL_SVE|HWY_RVV)")
target_sources(gradus PRIVATE $<TARGET_OBJECTS:gradus_kernels>)

# The trainer on top of the engine.
sources_in(trainer_sources net formats models data settings train)
sources_in(setup_sources settings models net
  train/resolve train/setup train/run train/observers train/report train/search)
list(FILTER setup_sources EXCLUDE REGEX "/net/mpi/[^/]+$")
list(REMOVE_ITEM trainer_sources ${engine_sources} ${setup_sources})
add_library(gradus_trainer ${trainer_sources})
compile_by_folder(gradus_trainer)
precompile_headers(gradus_trainer <nlohmann/json.hpp>)
target_include_directories(gradus_trainer PUBLIC src)
set(trainer_libraries
  CURL::libcurl ICU::uc LibArchive::LibArchive OpenSSL::Crypto ZLIB::ZLIB gradus_messages yaml-cpp::yaml-cpp
  Threads::Threads ${CMAKE_DL_LIBS} GIF::GIF heif libjpeg-turbo::jpeg PNG::PNG TIFF::TIFF WebP::webpdemux)
target_link_libraries(gradus_trainer PUBLIC gradus fmt::fmt nlohmann_json::nlohmann_json PRIVATE ${trainer_libraries})
set_source_files_properties(src/data/color_ops.cc src/data/image_ops.cc src/data/resample.cc
  PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)

# The parts of the trainer that only set a run up, steer it or report on it.
add_library(gradus_setup OBJECT ${setup_sources})
compile_by_folder(gradus_setup)
precompile_headers(gradus_setup <nlohmann/json.hpp>)
optimize_lightly(gradus_setup)
target_include_directories(gradus_setup PRIVATE src)
target_link_libraries(gradus_setup PRIVATE gradus fmt::fmt nlohmann_json::nlohmann_json ${trainer_libraries})
target_sources(gradus_trainer PRIVATE $<TARGET_OBJECTS:gradus_setup>)

sources_in(program_sources serve cli)
include(cmake/version.cmake)
add_executable(gradus_program ${program_sources})
compile_by_folder(gradus_program)
target_sources(gradus_program PRIVATE ${version_source})
set_target_properties(gradus_program PROPERTIES OUTPUT_NAME gradus)
target_compile_definitions(gradus_program PRIVATE GRADUS_VERSION="${PROJECT_VERSION}")
optimize_lightly(gradus_program)
target_include_directories(gradus_program SYSTEM PRIVATE ${HTTPLIB_INCLUDE_DIR} ${generated}/src)
target_link_libraries(gradus_program PRIVATE gradus_trainer Threads::Threads)

if(BUILD_SHARED_LIBS AND PROJECT_IS_TOP_LEVEL)
  include(cmake/install.cmake)
endif()
if(GRADUS_PYTHON_PREFIX AND EXISTS "${GRADUS_PYTHON_PREFIX}/bin/python3")
  add_subdirectory(python)
endif()
if(GRADUS_BUILD_TESTS)
  enable_testing()
  add_subdirectory(examples/cpp)
  add_subdirectory(tests)
  # The loader by itself, for the tests and for benchmarks/loader.py.
  add_executable(load_pictures tests/data/load_pictures.cc)
  target_link_libraries(load_pictures PRIVATE gradus_trainer)
endif()
if(GRADUS_BUILD_TESTS OR GRADUS_BUILD_FUZZER)
  add_subdirectory(tests/fuzz)
endif()
