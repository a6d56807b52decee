# An ordinary librdmacm program. The scripts run it, and rdma-core's own examples, under `verbena run`.
add_executable(rdmacm_calls calls.cpp)
target_link_libraries(rdmacm_calls PRIVATE rdmacm ibverbs GTest::gtest_main)
target_compile_options(rdmacm_calls PRIVATE -O0)
set_target_properties(rdmacm_calls PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
verbena_script_tests()
