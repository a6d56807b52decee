verbena_folder(HOT USES nic/runtime)

verbena_list_functions(strict/rules rule std::unique_ptr<Rule>)
configure_file(strict/rule_list.cpp.in rule_list.cpp @ONLY)
target_sources(verbena_nic_verbs PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/rule_list.cpp)
