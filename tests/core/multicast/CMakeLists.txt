verbena_unit_tests(USES core/multicast sim/workloads support)
