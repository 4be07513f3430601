# What the kernels are judged by. The benchmarks use it too, so it knows nothing of GoogleTest.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(signet_reference STATIC ${sources})
signet_headers(signet_reference PUBLIC tests)
target_compile_options(signet_reference PRIVATE -O2)
target_link_libraries(signet_reference PUBLIC signet_kernels)
