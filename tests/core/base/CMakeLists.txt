verbena_unit_tests(USES core/base)
