verbena_test_program(lifetime_calls SOURCES calls.cpp LINKS verbs_fixtures rdmacm)
verbena_test_program(lifetime_last_thread SOURCES last_thread.cpp LINKS verbs_fixtures)
verbena_script_tests()
