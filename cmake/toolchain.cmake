# Language levels, warnings and the CUDA compiler.

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

set(host_flags -Wall -Wextra -Wshadow -Wno-missing-field-initializers -fno-math-errno)
if(SIGNET_WERROR)
  list(APPEND host_flags -Werror)
endif()
if(SIGNET_SANITIZE)
  list(APPEND host_flags -O1 -g1 -fsanitize=${SIGNET_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  list(APPEND host_flags $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>) # the standard library sets it off
  add_link_options(-fsanitize=${SIGNET_SANITIZE})
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${host_flags}>")

if(SIGNET_CUDA)
  include(CheckLanguage)
  check_language(CUDA)
endif()
if(SIGNET_CUDA AND CMAKE_CUDA_COMPILER)
  set(CMAKE_CUDA_ARCHITECTURES OFF) # each tier of kernels names its own
  enable_language(CUDA)
  set(CMAKE_CUDA_STANDARD 20)
  # Debian 12 has CMake 3.25.1, one release short of knowing how to ask nvcc for C++20.
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
  find_package(CUDAToolkit REQUIRED)
  set(SIGNET_HAS_CUDA ON)
else()
  message(NOTICE "Signet: building for the CPU only, as nvcc was not found or SIGNET_CUDA is off.")
endif()

find_package(PkgConfig REQUIRED)
