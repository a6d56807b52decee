verbena_unit_tests(USES nic/runtime)
