find_package(PkgConfig REQUIRED)
pkg_check_modules(TOML REQUIRED IMPORTED_TARGET tomlplusplus)

verbena_folder(USES sim/workloads os)
target_link_libraries(verbena_sim_input PRIVATE PkgConfig::TOML ${SODIUM_ARCHIVE})

verbena_list_functions(traffic traffic std::vector<TrafficKind>)
configure_file(traffic_kinds.cpp.in traffic_kinds.cpp @ONLY)
target_sources(verbena_sim_input PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/traffic_kinds.cpp)

# Reading takes little of a run's time, and this library is slow to optimise.
set_source_files_properties(toml.cpp PROPERTIES COMPILE_OPTIONS -O0)
