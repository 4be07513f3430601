# The CUDA back end, compiled as host C++ against the emulator. It needs no CUDA toolkit.
find_package(Boost REQUIRED COMPONENTS context)

set(back_end ${PROJECT_SOURCE_DIR}/kernels/cuda)
file(GLOB_RECURSE kernels CONFIGURE_DEPENDS ${back_end}/*.cu)
file(GLOB_RECURSE host_sources CONFIGURE_DEPENDS ${back_end}/*.cpp)
list(FILTER host_sources EXCLUDE REGEX "runtime(_absent)?\\.cpp$") # these call CUDA, and the emulator takes their place
file(GLOB emulator_sources CONFIGURE_DEPENDS *.cpp ptx/*.cpp)
file(GLOB test_sources CONFIGURE_DEPENDS *_test.cpp)
list(REMOVE_ITEM emulator_sources ${test_sources})

add_library(signet_gpu_emulated STATIC ${kernels} ${host_sources} ${emulator_sources})
target_link_libraries(signet_gpu_emulated PUBLIC signet_kernels PRIVATE Boost::context)
signet_headers(signet_gpu_emulated PUBLIC tests)

# "kernels/cuda/ptx/..." finds the models in ptx/ here, ahead of the real wrappers.
set(models ${PROJECT_BINARY_DIR}/include/emulated)
file(MAKE_DIRECTORY ${models}/kernels/cuda)
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/ptx ${models}/kernels/cuda/ptx SYMBOLIC)

# What a kernel is compiled with. A GPU faults on a misaligned access, so the emulator must too.
add_library(signet_emulated_kernel INTERFACE)
target_compile_options(signet_emulated_kernel INTERFACE -iquote${models} -fno-strict-aliasing -Wno-unknown-pragmas
                                                        -Wno-psabi)
target_link_libraries(signet_gpu_emulated PRIVATE signet_emulated_kernel)
set(check_alignment -fsanitize=alignment -fno-sanitize-recover=alignment)
set_source_files_properties(${kernels} PROPERTIES LANGUAGE CXX COMPILE_OPTIONS "-O2;${check_alignment}")
set_source_files_properties(${emulator_sources} PROPERTIES COMPILE_OPTIONS -O3)
target_link_options(signet_gpu_emulated INTERFACE -fsanitize=alignment)

add_library(signet_emulated_test_main STATIC ../support/emulated_devices.cpp)
target_link_libraries(signet_emulated_test_main PUBLIC signet_test_support signet_gpu_emulated GTest::gtest_main)

add_executable(emulator-tests ${test_sources})
target_compile_options(emulator-tests PRIVATE ${check_alignment})
target_link_libraries(emulator-tests PRIVATE signet_emulated_test_main signet_emulated_kernel signet_reference)
add_test(NAME emulator COMMAND emulator-tests)
