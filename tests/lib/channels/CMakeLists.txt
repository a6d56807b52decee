# These need a device, so library_test.sh runs the program under `verbena run`.
add_executable(test_endpoint library.cpp)
target_link_libraries(test_endpoint PRIVATE verbena_client verbena_rdma GTest::gtest_main Threads::Threads)
target_compile_options(test_endpoint PRIVATE -O0)
set_target_properties(test_endpoint PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
verbena_script_tests()
