pkg_check_modules(Cameras REQUIRED libavdevice) # not linked: camera.cpp loads it

signet_folder(io)
target_link_libraries(signet_io PRIVATE PkgConfig::IoLibraries ${CSV_LIBRARY} fmt::fmt OpenMP::OpenMP_CXX
                                        nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
set_source_files_properties(resize.cpp PROPERTIES COMPILE_OPTIONS -O3) # -O2 does not vectorize its loops
