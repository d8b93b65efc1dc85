add_executable(graph_basics graph_basics.cc)
add_executable(train_classifier train_classifier.cc)
target_link_libraries(graph_basics PRIVATE gradus::gradus)
target_link_libraries(train_classifier PRIVATE gradus::gradus)
