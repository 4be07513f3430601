find_package(fmt REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
pkg_check_modules(IoLibraries REQUIRED IMPORTED_TARGET
                  stb libexif libavcodec libavformat libavutil libswscale libturbojpeg libutf8proc libxxhash)
pkg_check_modules(Cameras REQUIRED libavdevice) # not linked: camera.cpp loads it
find_library(CSV_LIBRARY csv REQUIRED)

signet_folder(io)
target_link_libraries(signet_io PRIVATE PkgConfig::IoLibraries ${CSV_LIBRARY} fmt::fmt OpenMP::OpenMP_CXX
                                        ${CMAKE_DL_LIBS})
set_source_files_properties(resize.cpp PROPERTIES COMPILE_OPTIONS -O3) # -O2 does not vectorize its loops
