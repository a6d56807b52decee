verbena_test_program(settings_calls SOURCES calls.cpp LINKS verbs_fixtures)
verbena_script_tests()
