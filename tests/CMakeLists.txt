find_package(GTest CONFIG REQUIRED)
find_package(rapidcheck CONFIG REQUIRED)
include(GoogleTest)

file(GLOB_RECURSE test_sources *_test.cc support/*.cc)
watch_folders_of(${test_sources})
add_executable(gradus_tests ${test_sources})
compile_by_folder(gradus_tests)
precompile_headers(gradus_tests <gmock/gmock.h> <nlohmann/json.hpp> <rapidcheck.h>)
target_include_directories(gradus_tests PRIVATE .)
target_compile_options(gradus_tests PRIVATE $<$<CONFIG:Release>:-Og>)
target_link_libraries(gradus_tests PRIVATE gradus_trainer GTest::gmock_main rapidcheck hwy::hwy)
# Property tests are seeded here. Running gradus_tests by hand draws a new seed each time.
gtest_discover_tests(gradus_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
  PROPERTIES ENVIRONMENT RC_PARAMS=seed=1)

# It replaces malloc, so it is a program of its own.
add_executable(count_allocations train/count_allocations.cc)
target_link_libraries(count_allocations PRIVATE gradus_trainer GTest::gtest_main)
gtest_discover_tests(count_allocations DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)

add_executable(dump_ranks ranks/dump_ranks.cc)
target_link_libraries(dump_ranks PRIVATE gradus_trainer)

if(PJRT_INCLUDE_DIR)
  add_library(mock_gpu MODULE backends/mock_gpu.cc)
  target_compile_features(mock_gpu PRIVATE cxx_std_20)
  target_include_directories(mock_gpu SYSTEM PRIVATE ${PJRT_INCLUDE_DIR})
  target_link_libraries(mock_gpu PRIVATE ${CMAKE_DL_LIBS})
  set_target_properties(mock_gpu PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
endif()

add_executable(write_gpu_steps backends/write_gpu_steps.cc)
target_link_libraries(write_gpu_steps PRIVATE gradus_trainer)

add_executable(write_op_cases oracles/write_op_cases.cc)
target_link_libraries(write_op_cases PRIVATE gradus_trainer)

add_executable(write_stablehlo oracles/write_stablehlo.cc)
target_link_libraries(write_stablehlo PRIVATE gradus_trainer)

add_executable(write_attention oracles/write_attention.cc)
target_link_libraries(write_attention PRIVATE gradus_trainer)

add_executable(write_events oracles/write_events.cc)
target_link_libraries(write_events PRIVATE gradus_trainer)

add_executable(write_onnx_cases oracles/write_onnx_cases.cc)
target_link_libraries(write_onnx_cases PRIVATE gradus_trainer)
