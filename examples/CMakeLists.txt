file(GLOB sources CONFIGURE_DEPENDS *.cpp outside/*.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  add_executable(example-${name} ${source})
  target_link_libraries(example-${name} PRIVATE signet::signet)
endforeach()

add_test(NAME example-custom_model COMMAND example-custom_model)
set_tests_properties(example-custom_model PROPERTIES PASS_REGULAR_EXPRESSION "step 600: loss 0.000")

add_subdirectory(ladder)
