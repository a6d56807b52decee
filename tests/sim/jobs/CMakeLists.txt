verbena_unit_tests(USES sim/input)
