# cmake -B build -DCMAKE_PREFIX_PATH=THE_UNPACKED_ARCHIVE && cmake --build build
cmake_minimum_required(VERSION 3.20)
project(gradus_examples LANGUAGES CXX)

if(NOT TARGET gradus::gradus)
  find_package(gradus 0.1 REQUIRED)
endif()

foreach(example graph_basics train_classifier)
  add_executable(${example} ${example}.cc)
  target_link_libraries(${example} PRIVATE gradus::gradus)
endforeach()
