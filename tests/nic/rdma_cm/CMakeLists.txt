# An ordinary librdmacm program. The scripts run it, and rdma-core's own examples, under `verbena run`.
verbena_test_program(rdmacm_calls SOURCES addresses.cpp calls.cpp LINKS rdmacm ibverbs GTest::gtest_main)
verbena_script_tests()
