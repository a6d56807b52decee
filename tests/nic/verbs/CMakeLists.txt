# Ordinary verbs programs, linked to the system's library. The scripts run them under `verbena run`.
# verbs_calls runs on any RoCE device; verbs_faults needs Verbena's --explain and --fault.
add_library(verbs_fixtures STATIC fixtures.cpp)
target_link_libraries(verbs_fixtures PUBLIC ibverbs GTest::gtest_main)
target_include_directories(verbs_fixtures PUBLIC .)
target_compile_options(verbs_fixtures PUBLIC -O0)

add_executable(verbs_calls completions.cpp device.cpp memory.cpp processes.cpp queue_pairs.cpp transfers.cpp)
add_executable(verbs_faults faults.cpp teardown.cpp)
target_link_libraries(verbs_faults PRIVATE fmt::fmt)
foreach(program verbs_calls verbs_faults)
  target_link_libraries(${program} PRIVATE verbs_fixtures)
  set_target_properties(${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endforeach()
verbena_script_tests()
