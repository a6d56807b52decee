find_package(PkgConfig REQUIRED)
# Its headers alone, so that the command needs no library of it.
pkg_check_modules(TOML REQUIRED tomlplusplus)

verbena_folder(USES sim/workloads os)
target_link_libraries(verbena_sim_input PRIVATE ${SODIUM_ARCHIVE})
target_include_directories(verbena_sim_input SYSTEM PRIVATE ${TOML_INCLUDE_DIRS})

verbena_list_functions(traffic traffic std::vector<TrafficKind>)
configure_file(traffic_kinds.cpp.in traffic_kinds.cpp @ONLY)
target_sources(verbena_sim_input PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/traffic_kinds.cpp)

# Reading takes little of a run's time, and this library is slow to optimise.
set_source_files_properties(toml.cpp PROPERTIES COMPILE_OPTIONS -O0)
