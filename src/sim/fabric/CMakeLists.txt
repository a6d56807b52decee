verbena_folder(USES sim/model)

verbena_list_functions(balancing balancing Balancing)
configure_file(balancings.cpp.in balancings.cpp @ONLY)
target_sources(verbena_sim_fabric PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/balancings.cpp)
