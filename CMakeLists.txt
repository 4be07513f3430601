cmake_minimum_required(VERSION 3.25)
project(signet VERSION 0.1.0 LANGUAGES C CXX)

option(SIGNET_CUDA "Build the CUDA back end, if nvcc is found" ON)
option(SIGNET_TESTS "Build the tests, examples and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(SIGNET_WERROR "Treat compiler warnings as errors" OFF)
set(SIGNET_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

include(cmake/toolchain.cmake)
include(cmake/folder.cmake)

# From the bottom up: each folder may use only those before it.
add_subdirectory(kernels)
add_subdirectory(io)
add_subdirectory(engine)
add_subdirectory(layers)
add_subdirectory(models)
add_subdirectory(weights)
add_subdirectory(tasks)

# The whole library. The GPU back end comes after the engine, which calls into it.
add_library(signet_library INTERFACE)
add_library(signet::signet ALIAS signet_library)
target_link_libraries(signet_library INTERFACE signet_tasks signet_engine signet_gpu)

add_subdirectory(cli)

if(SIGNET_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
  add_subdirectory(examples)
endif()
