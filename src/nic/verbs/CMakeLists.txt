verbena_folder(HOT USES nic/runtime)
target_include_directories(verbena_nic_verbs PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/..)
