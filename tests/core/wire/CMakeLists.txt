verbena_unit_tests(USES core/wire support)
