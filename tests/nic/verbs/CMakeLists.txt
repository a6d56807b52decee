# Ordinary verbs programs, linked to the system's library. The scripts run them under `verbena run`.
# verbs_calls runs on any RoCE device; verbs_faults needs Verbena's --explain and --fault.
add_library(verbs_fixtures STATIC fixtures.cpp)
target_link_libraries(verbs_fixtures PUBLIC ibverbs GTest::gtest_main)
target_include_directories(verbs_fixtures PUBLIC .)
target_compile_options(verbs_fixtures PUBLIC -O0)

verbena_test_program(verbs_calls LINKS verbs_fixtures
  SOURCES completions.cpp device.cpp memory.cpp processes.cpp queue_pairs.cpp transfers.cpp)
verbena_test_program(verbs_faults SOURCES faults.cpp teardown.cpp LINKS verbs_fixtures fmt::fmt)
verbena_script_tests()
