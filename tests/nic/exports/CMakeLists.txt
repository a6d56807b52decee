verbena_test_program(newer_verbs SOURCES newer_verbs.cpp LINKS verbs_fixtures)
verbena_script_tests()
