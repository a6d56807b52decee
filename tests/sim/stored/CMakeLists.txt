verbena_unit_tests(USES sim/experiments)
verbena_script_tests()
