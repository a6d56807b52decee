verbena_unit_tests(DEPENDS verbena_study)
verbena_script_tests()
