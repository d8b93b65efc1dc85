# Every build of the tests compiles this much, so that it is linted and follows the readers.
add_library(fuzz_entry OBJECT fuzz_readers.cc)
target_include_directories(fuzz_entry PUBLIC ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(fuzz_entry PUBLIC ZLIB::ZLIB fmt::fmt nlohmann_json::nlohmann_json)

if(GRADUS_BUILD_FUZZER)
  foreach(pattern base/* graph/* ops/* nn/* models/* models/upstride/* settings/budget)
    file(GLOB files ${PROJECT_SOURCE_DIR}/src/${pattern}.cc)
    list(APPEND sources ${files})
  endforeach()
  list(FILTER sources EXCLUDE REGEX own_model) # It would bring ONNX.
  foreach(reader csv idx images/bmp images/decoders safetensors tensorboard/event_files tfrecord yaml)
    list(APPEND sources ${PROJECT_SOURCE_DIR}/src/formats/${reader}.cc)
  endforeach()
  foreach(reader file_spelling label_table picture_files record_files table_layout tfds_folder upstride_folder)
    list(APPEND sources ${PROJECT_SOURCE_DIR}/src/data/sources/${reader}.cc)
  endforeach()
  add_executable(fuzz_readers ${sources} ${PROJECT_SOURCE_DIR}/src/data/dataset.cc
    ${PROJECT_SOURCE_DIR}/src/data/splits.cc ${PROJECT_SOURCE_DIR}/src/settings/flax_config.cc)
  target_link_options(fuzz_readers PRIVATE -fsanitize=fuzzer)
  target_link_libraries(fuzz_readers PRIVATE
    fuzz_entry gradus_messages Crc32c::crc32c ICU::uc Iconv::Iconv OpenSSL::Crypto yaml-cpp::yaml-cpp)
endif()
