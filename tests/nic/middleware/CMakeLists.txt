find_package(PkgConfig REQUIRED)
pkg_check_modules(MPI REQUIRED IMPORTED_TARGET ompi-c)
verbena_test_program(mpi_all_reduce SOURCES all_reduce.c LINKS PkgConfig::MPI)
verbena_script_tests()
