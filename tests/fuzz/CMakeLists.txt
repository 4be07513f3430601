file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "replay\\.cpp$")
add_library(fuzz_targets OBJECT ${sources})
signet_headers(fuzz_targets PUBLIC tests)
target_link_libraries(fuzz_targets PUBLIC signet_weights signet_engine signet_gpu)

add_executable(fuzz-replay replay.cpp)
target_link_libraries(fuzz-replay PRIVATE fuzz_targets)
add_test(NAME fuzz-seeds COMMAND fuzz-replay)

if(SIGNET_SANITIZE MATCHES fuzzer)
  add_executable(signet-fuzz)
  target_link_libraries(signet-fuzz PRIVATE fuzz_targets)
  target_link_options(signet-fuzz PRIVATE -fsanitize=fuzzer)
  # No kernel runs while a file is parsed, and instrumented they would take longer to compile than all the rest.
  target_compile_options(signet_kernels PRIVATE -O0 -fno-sanitize=all)
  target_compile_definitions(signet_kernels PRIVATE HWY_COMPILE_ONLY_STATIC)
endif()
