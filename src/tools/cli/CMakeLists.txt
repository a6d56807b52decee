# Each commands/<name>.cpp defines `Command <name>_command()`, which the generated list calls.
file(GLOB commands CONFIGURE_DEPENDS commands/*.cpp)
set(declarations "")
set(calls "")
foreach(command ${commands})
  cmake_path(GET command STEM name)
  string(APPEND declarations "Command ${name}_command();\n")
  string(APPEND calls "${name}_command(), ")
endforeach()
configure_file(command_list.cpp.in command_list.cpp @ONLY)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(verbena ${sources} ${CMAKE_CURRENT_BINARY_DIR}/command_list.cpp)
verbena_share_headers(verbena)
foreach(folder base wire engine cm link runtime channel multicast sim study rdma perf client os)
  target_link_libraries(verbena PRIVATE verbena_${folder})
endforeach()
# CLI11 is slow to optimise, and runs once.
set_source_files_properties(parser.cpp PROPERTIES COMPILE_OPTIONS -O0)
