find_package(rapidcheck REQUIRED)
verbena_unit_tests(USES core/channel support LINKS rapidcheck)
