verbena_test_program(live_mishaps SOURCES mishaps.cpp order.cpp absent_peers.cpp giving_way.cpp LINKS verbs_fixtures)
verbena_script_tests()
