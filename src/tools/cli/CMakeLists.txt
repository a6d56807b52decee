verbena_folder(USES sim/experiments hosted/runner tools/perf tools/cast tools/switch tools/doctor tools/stat)
# Reading a command line happens once, and CLI11 is slow to optimise.
target_compile_options(verbena_tools_cli PRIVATE -O0)

verbena_list_functions(commands command Command)
configure_file(command_list.cpp.in command_list.cpp @ONLY)
add_executable(verbena ${CMAKE_CURRENT_BINARY_DIR}/command_list.cpp)
verbena_use(verbena PRIVATE tools/cli)
verbena_stand_alone(verbena)
