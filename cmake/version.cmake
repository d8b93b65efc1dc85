# What `gradus --version` says of the build, in a source file that follows the checked-out commit.
# CMakeLists.txt includes this file, and the build runs it as a script.
if(CMAKE_SCRIPT_MODE_FILE)
  set(commit unknown)
  if(EXISTS ${source}/.git)
    execute_process(COMMAND git -C ${source} rev-parse --short=12 HEAD OUTPUT_VARIABLE found
      OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
    if(found MATCHES "^[0-9a-f]+$")
      set(commit ${found})
    endif()
  endif()
  file(WRITE ${output} "namespace gradus {
extern const char* const kCommit = \"${commit}\";
extern const char* const kLibraries = \"${libraries}\";
}\n")
  return()
endif()

set(libraries "oneDNN ${dnnl_VERSION}" "Highway ${hwy_VERSION}" "libjpeg-turbo ${libjpeg-turbo_VERSION}"
  "libpng ${PNG_VERSION_STRING}" "libwebp ${WebP_VERSION}" "libtiff ${TIFF_VERSION_STRING}" "giflib ${GIF_VERSION}"
  "libheif ${libheif_VERSION}"
  "zlib ${ZLIB_VERSION_STRING}" "libarchive ${LibArchive_VERSION}" "libcurl ${CURL_VERSION_STRING}"
  "OpenSSL ${OPENSSL_VERSION}" "protobuf ${Protobuf_VERSION}" "ICU ${ICU_VERSION}" "yaml-cpp ${yaml-cpp_VERSION}"
  "nlohmann-json ${nlohmann_json_VERSION}" "fmt ${fmt_VERSION}"
  "${CMAKE_CXX_COMPILER_ID} C++ ${CMAKE_CXX_COMPILER_VERSION}")
list(JOIN libraries ", " libraries)

# Git adds a line to this log whenever HEAD moves.
execute_process(COMMAND git -C ${PROJECT_SOURCE_DIR} rev-parse --absolute-git-dir OUTPUT_VARIABLE git_folder
  OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
file(GLOB git_log ${git_folder}/logs/HEAD)

set(version_source ${generated}/version.cc)
add_custom_command(OUTPUT ${version_source} DEPENDS ${CMAKE_CURRENT_LIST_FILE} ${git_log} VERBATIM
  COMMAND ${CMAKE_COMMAND} -Dsource=${PROJECT_SOURCE_DIR} -Doutput=${version_source} "-Dlibraries=${libraries}"
  -P ${CMAKE_CURRENT_LIST_FILE})
