# These need a device, so library_test.sh runs the program under `verbena run`.
verbena_test_program(test_endpoint SOURCES library.cpp USES lib/verbs LINKS verbena_lib GTest::gtest_main Threads::Threads)
verbena_script_tests()
