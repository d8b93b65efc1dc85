# The compiler and the libraries: all that `./run train` installs.
channels: [conda-forge]
dependencies:
  - gxx=14
  - sysroot_linux-64=2.28 # So that the program runs on older systems.
  - cmake
  - ninja
  - ccache
  - onednn=3.13=threadpool* # Runs on our thread pool; an OpenMP build would start its own.
  - libhwy=1.4
  - xbyak
  - icu
  - zlib
  - libarchive=*=lgpl* # The other build links LZO, whose GPL would bind the packages.
  - libjpeg-turbo
  - libpng
  - libwebp-base
  - libtiff
  - giflib
  - libheif=*=lgpl* # The other build links x265, which is under the GPL.
  - libcurl
  - openssl
  - libcrc32c
  - xxhash
  - libprotobuf
  - yaml-cpp
  - nlohmann_json
  - fmt
  - gtest
  - rapidcheck
