# The tests of `verbena cast` run it, since they have a switch.
verbena_test_program(groups_check SOURCES groups_check.cpp LINKS verbena_lib Threads::Threads)
