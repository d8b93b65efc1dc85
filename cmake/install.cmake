# The program, the library with its headers, and its CMake package. `./run package` adds the libraries they need.
include(CMakePackageConfigHelpers)

set_target_properties(gradus_program PROPERTIES INSTALL_RPATH "$ORIGIN/../lib;$ORIGIN/../lib/gradus")
set_target_properties(gradus_trainer PROPERTIES INSTALL_RPATH "$ORIGIN;$ORIGIN/..")
# Otherwise CMake pads the build's search paths with empty entries, which mean the working folder.
set_target_properties(gradus gradus_trainer gradus_program PROPERTIES BUILD_WITH_INSTALL_RPATH ON)
install(TARGETS gradus_program DESTINATION bin)
install(TARGETS gradus DESTINATION lib)
install(TARGETS gradus_trainer DESTINATION lib/gradus)
install(DIRECTORY include/gradus DESTINATION include)
install(DIRECTORY configs docs examples DESTINATION share/gradus PATTERN ".*" EXCLUDE PATTERN build EXCLUDE
  PATTERN runs EXCLUDE PATTERN logs EXCLUDE)
install(FILES README.md CHANGELOG.md CONTRIBUTING.md LICENSE DESTINATION share/gradus)

write_basic_package_version_file(gradus-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/gradus-config.cmake ${PROJECT_BINARY_DIR}/gradus-config-version.cmake DESTINATION lib/cmake/gradus)
