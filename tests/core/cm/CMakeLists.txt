verbena_unit_tests(USES core/cm)
