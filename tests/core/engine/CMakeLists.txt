verbena_unit_tests(USES support)
# These two do the work of the seeded runs, and have no GoogleTest macros.
set_source_files_properties(checker.cpp exercise.cpp PROPERTIES COMPILE_OPTIONS -O1)
