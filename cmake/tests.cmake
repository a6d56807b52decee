# A test is named by its folder, as in core.engine or nic.verbs.calls.

if(VERBENA_SANITIZE)
  set(verbena_test_seconds 1200)
else()
  set(verbena_test_seconds 300)
endif()

# verbena_test_program(program SOURCES file... [USES folder...] [LINKS library...]): tests/<program> in the build folder.
function(verbena_test_program program)
  cmake_parse_arguments(ARG "" "" "SOURCES;USES;LINKS" ${ARGN})
  add_executable(${program} ${ARG_SOURCES})
  verbena_use(${program} PRIVATE ${ARG_USES})
  target_link_libraries(${program} PRIVATE ${ARG_LINKS})
  # Optimising GoogleTest's macros triples the build time and gains nothing.
  target_compile_options(${program} PRIVATE -O0)
  set_target_properties(${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  add_dependencies(tests ${program})
endfunction()

# verbena_unit_tests(USES folder... [LINKS library...]): the GoogleTest program test_<path>, from the sources here.
function(verbena_unit_tests)
  cmake_parse_arguments(ARG "" "" "USES;LINKS" ${ARGN})
  verbena_name_folder()
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  verbena_test_program(test_${name} SOURCES ${sources} USES ${ARG_USES} LINKS ${ARG_LINKS} GTest::gtest_main)
  string(REPLACE / . test ${path})
  add_test(NAME ${test} COMMAND test_${name} --gtest_brief=1 WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(${test} PROPERTIES LABELS unit TIMEOUT ${verbena_test_seconds})
endfunction()

# Makes a test of each <name>_test.sh here. It gets the build folder as VERBENA_BUILD.
function(verbena_script_tests)
  verbena_name_folder()
  file(GLOB scripts CONFIGURE_DEPENDS *_test.sh)
  foreach(script ${scripts})
    string(REGEX REPLACE "^.*/(.*)_test\\.sh$" "${path}/\\1" test ${script})
    string(REPLACE / . test ${test})
    add_test(NAME ${test} COMMAND bash ${script})
    set_tests_properties(${test} PROPERTIES
      LABELS script TIMEOUT ${verbena_test_seconds} ENVIRONMENT VERBENA_BUILD=${PROJECT_BINARY_DIR})
  endforeach()
endfunction()
