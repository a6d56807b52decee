verbena_unit_tests(USES nic/runtime support)
verbena_script_tests()
