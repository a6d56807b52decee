verbena_unit_tests(DEPENDS verbena_multicast verbena_sim verbena_support)

add_executable(groups_check programs/groups_check.cpp)
target_link_libraries(groups_check PRIVATE verbena_client Threads::Threads)
set_target_properties(groups_check PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
verbena_script_tests()
