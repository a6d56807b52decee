verbena_folder(HOT USES core/wire LINKS ${SODIUM_ARCHIVE})

verbena_list_functions(congestion/controls algorithm Algorithm)
configure_file(congestion/algorithms.cpp.in algorithms.cpp @ONLY)
target_sources(verbena_core_engine PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/algorithms.cpp)
