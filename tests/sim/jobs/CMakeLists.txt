verbena_unit_tests(USES sim/input)
verbena_script_tests()
