# Ordinary verbs programs, linked to the system's library. The scripts run them under `verbena run`.
# verbs_calls runs on any RoCE device; verbs_faults needs Verbena's --explain and --fault.
add_library(verbs_fixtures STATIC fixtures.cpp)
target_link_libraries(verbs_fixtures PUBLIC ibverbs GTest::gtest_main)
target_include_directories(verbs_fixtures PUBLIC .)
target_compile_options(verbs_fixtures PUBLIC -O0)
# rdma-core's ibv_reg_mr macro mixes two of its enumerations.
target_compile_options(verbs_fixtures PUBLIC -Wno-deprecated-enum-enum-conversion)

verbena_test_program(verbs_calls LINKS verbs_fixtures
  SOURCES completions.cpp device.cpp memory.cpp processes.cpp queue_pairs.cpp transfers.cpp)
verbena_test_program(verbs_faults SOURCES faults.cpp teardown.cpp LINKS verbs_fixtures fmt::fmt)
verbena_test_program(verbs_guest SOURCES host_process.cpp lost_pages.cpp LINKS verbs_fixtures ${CMAKE_DL_LIBS})
verbena_test_program(verbs_strict SOURCES strict.cpp LINKS verbs_fixtures)

# Programs with a sanitizer of their own, beside the library as it ships.
set(bugs ${PROJECT_SOURCE_DIR}/examples/bugs)
function(checked_program program source sanitizer)
  verbena_test_program(${program} SOURCES ${source} LINKS ibverbs Threads::Threads)
  target_include_directories(${program} PRIVATE ${bugs})
  target_compile_options(${program} PRIVATE ${sanitizer})
  target_link_options(${program} PRIVATE ${sanitizer})
endfunction()
if(NOT VERBENA_SANITIZE)
  checked_program(threaded_plain threaded.cpp "")
  checked_program(threaded_thread threaded.cpp -fsanitize=thread)
  checked_program(threaded_address threaded.cpp -fsanitize=address)
  checked_program(bugs_address ${bugs}/bugs.cpp -fsanitize=address)
endif()
verbena_script_tests()
