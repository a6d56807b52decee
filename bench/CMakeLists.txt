# The programs that sections run: each programs/<name>.cpp becomes bench/<name> in the build folder.
add_custom_target(benchmarks)
file(GLOB programs CONFIGURE_DEPENDS programs/*.cpp)
foreach(program ${programs})
  cmake_path(GET program STEM name)
  add_executable(bench_${name} ${program})
  target_link_libraries(bench_${name} PRIVATE Threads::Threads)
  verbena_use(bench_${name} PRIVATE lib/verbs nic/link)
  add_dependencies(benchmarks bench_${name})
  target_link_options(bench_${name} PRIVATE LINKER:--as-needed)
  set_target_properties(bench_${name} PROPERTIES
    OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
endforeach()
target_link_libraries(bench_fan_out PRIVATE verbena_lib)
