file(GLOB_RECURSE cpu_sources CONFIGURE_DEPENDS cpu/*.cpp)
file(GLOB common_sources CONFIGURE_DEPENDS *.cpp flow/*.cpp)
add_library(signet_kernels STATIC ${common_sources} ${cpu_sources})
signet_headers(signet_kernels PUBLIC kernels)
target_compile_features(signet_kernels PUBLIC cxx_std_23)
target_compile_options(signet_kernels PRIVATE -O3)
# Vector code is compiled for AVX-512, AVX2, NEON and plain C++. SVE's vectors have no size, so cannot form arrays.
target_compile_definitions(signet_kernels
                           PRIVATE "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128)")
target_link_libraries(signet_kernels PUBLIC fmt::fmt OpenMP::OpenMP_CXX PRIVATE hwy::hwy)
# Or a choice between two results, such as ReLU's, stays a branch wherever vectors have no masks, as in AVX2.
set_source_files_properties(cpu/columns.cpp cpu/float_rows.cpp cpu/items.cpp cpu/flow/bands.cpp
                            PROPERTIES COMPILE_OPTIONS -fno-trapping-math)
# Its vectors pass through functions that are all inlined, so how they would be passed does not matter.
set_property(SOURCE cpu/columns.cpp APPEND PROPERTY COMPILE_OPTIONS -Wno-psabi)

# signet_gpu defines open_cuda(). The tests link a third definition, on the emulator.
if(SIGNET_HAS_CUDA)
  add_subdirectory(cuda)
else()
  add_subdirectory(no_cuda)
endif()
