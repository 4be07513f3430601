# Every outside library that Signet's own library links. Signet's is static, so a project that uses it must link these
# too: the installed package reads this same file.

find_package(fmt REQUIRED)
find_package(hwy REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(PkgConfig REQUIRED)
pkg_check_modules(IoLibraries REQUIRED IMPORTED_TARGET
                  stb libexif libavcodec libavformat libavutil libswscale libturbojpeg libutf8proc libxxhash)
pkg_check_modules(LiveLibraries REQUIRED cpp-httplib tomlplusplus)
pkg_check_modules(Zip REQUIRED IMPORTED_TARGET libzip)
find_library(CSV_LIBRARY csv REQUIRED)
if(SIGNET_HAS_CUDA)
  find_package(CUDAToolkit REQUIRED)
endif()

# Signet builds without these. -DCMAKE_DISABLE_FIND_PACKAGE_HDF5=ON and the like leave out one that is there.
find_package(HDF5 COMPONENTS C HL)
find_package(MPI COMPONENTS C)
find_package(Protobuf)
if(Protobuf_FOUND)
  find_package(ONNX QUIET)
endif()
