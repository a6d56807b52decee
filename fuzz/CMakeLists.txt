# With the `fuzz` preset each target is a libFuzzer program. Otherwise it is a test that replays inputs/<name>/,
# which holds the fuzzer's first inputs and all that it has found.
if(VERBENA_SANITIZE MATCHES fuzzer)
  add_library(fuzz_driver OBJECT libfuzzer.cpp)
  target_link_options(fuzz_driver INTERFACE -fsanitize=fuzzer)
else()
  add_library(fuzz_driver OBJECT replay.cpp)
endif()
target_link_libraries(fuzz_driver PUBLIC verbena_core_base)
target_include_directories(fuzz_driver PUBLIC . ${PROJECT_SOURCE_DIR}/tests)

# verbena_fuzz_target(name library...): the program fuzz_<name>, from targets/<name>.cpp.
function(verbena_fuzz_target name)
  add_executable(fuzz_${name} targets/${name}.cpp)
  target_link_libraries(fuzz_${name} PRIVATE fuzz_driver ${ARGN})
  set_target_properties(fuzz_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  if(NOT VERBENA_SANITIZE)
    target_compile_options(fuzz_${name} PRIVATE -O0)
  endif()
  add_dependencies(tests fuzz_${name})
  file(GLOB inputs CONFIGURE_DEPENDS inputs/${name}/*)
  add_test(NAME fuzz.${name} COMMAND fuzz_${name} ${inputs})
  set_tests_properties(fuzz.${name} PROPERTIES LABELS unit TIMEOUT 300)
endfunction()

verbena_fuzz_target(cm verbena_core_cm)
verbena_fuzz_target(frame verbena_core_channel)

add_library(fuzz_traffic STATIC traffic.cpp)
target_link_libraries(fuzz_traffic PUBLIC verbena_support)
verbena_fuzz_target(extension fuzz_traffic)
verbena_fuzz_target(packet fuzz_traffic)

verbena_fuzz_target(control verbena_core_multicast verbena_support)
target_sources(fuzz_control PRIVATE ${PROJECT_SOURCE_DIR}/tests/core/multicast/rig.cpp)
verbena_fuzz_target(goal verbena_sim_input)
verbena_fuzz_target(hpcc verbena_sim_input)
verbena_fuzz_target(scenario verbena_sim_input)
verbena_fuzz_target(ring fuzz_traffic verbena_nic_link)
