# The same rungs as host C++, ready for a debugger.
signet_ladder(example-ladder-emulated true)
target_link_libraries(example-ladder-emulated PRIVATE signet_gpu_emulated signet_emulated_kernel)
set_source_files_properties(${rungs} PROPERTIES LANGUAGE CXX COMPILE_OPTIONS "-g;-O0;-fsanitize=alignment")
add_test(NAME example-ladder-emulated COMMAND example-ladder-emulated)
