verbena_folder(USES core/engine LINKS GTest::gtest)

add_library(fresh_stacks MODULE fresh_stacks.c)
target_compile_definitions(fresh_stacks PRIVATE _GNU_SOURCE)
set_target_properties(fresh_stacks PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_dependencies(tests fresh_stacks)
