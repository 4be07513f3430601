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
add_subdirectory(weights)

if(SIGNET_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
