verbena_test_program(preload_sysfs SOURCES sysfs.cpp LINKS verbs_fixtures)
verbena_script_tests()
