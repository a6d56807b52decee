verbena_folder(USES sim/report LINKS Threads::Threads)
# This code only starts runs and lays out their results.
target_compile_options(verbena_sim_experiments PRIVATE -O0)

verbena_list_functions(published experiment Experiment)
configure_file(lists.cpp.in lists.cpp @ONLY)
target_sources(verbena_sim_experiments PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/lists.cpp)

file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/verbena)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/scenarios ${PROJECT_BINARY_DIR}/share/verbena/scenarios SYMBOLIC)
