add_library(signet_test_support STATIC files.cpp)
signet_headers(signet_test_support PUBLIC tests)
target_compile_definitions(signet_test_support PRIVATE SIGNET_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(signet_test_support PUBLIC GTest::gtest GTest::gmock)

add_library(signet_test_main STATIC real_devices.cpp)
target_link_libraries(signet_test_main PUBLIC signet_test_support signet_gpu GTest::gtest_main)

add_library(signet_posing_test_main STATIC EXCLUDE_FROM_ALL posing_devices.cpp)
target_link_libraries(signet_posing_test_main PUBLIC signet_test_support signet_gpu GTest::gtest_main)
