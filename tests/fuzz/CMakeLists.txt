# Every build of the tests compiles this much, so that it is linted and follows the readers.
add_library(fuzz_entry OBJECT fuzz_readers.cc)
target_include_directories(fuzz_entry PUBLIC ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(fuzz_entry PUBLIC ZLIB::ZLIB fmt::fmt nlohmann_json::nlohmann_json)

if(GRADUS_BUILD_FUZZER)
  # The readers and what they stand on. The back ends and the trainer would double the time to build.
  set(folders base graph ops passes nn optim net formats models data settings)
  list(TRANSFORM folders REPLACE "(.+)" "${PROJECT_SOURCE_DIR}/src/\\1/*.cc")
  file(GLOB_RECURSE sources ${folders})
  add_library(fuzzed STATIC ${sources})
  target_include_directories(fuzzed PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(fuzzed PRIVATE ${engine_libraries} ${trainer_libraries} nlohmann_json::nlohmann_json)
  add_executable(fuzz_readers)
  target_link_options(fuzz_readers PRIVATE -fsanitize=fuzzer)
  target_link_libraries(fuzz_readers PRIVATE fuzz_entry fuzzed)
endif()
