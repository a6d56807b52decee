verbena_unit_tests(USES sim/workloads support)
