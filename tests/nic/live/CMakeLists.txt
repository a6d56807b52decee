add_executable(live_mishaps mishaps.cpp order.cpp)
target_link_libraries(live_mishaps PRIVATE verbs_fixtures)
set_target_properties(live_mishaps PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
verbena_script_tests()
