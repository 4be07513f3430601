add_library(signet_gpu STATIC device.cpp)
target_link_libraries(signet_gpu PUBLIC signet_kernels)
