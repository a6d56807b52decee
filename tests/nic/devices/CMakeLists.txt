verbena_script_tests()
