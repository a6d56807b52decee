verbena_folder(USES nic/verbs LINKS ${CMAKE_DL_LIBS})
# Its tail call must be a jump in every kind of build.
set_source_files_properties(libraries.cpp PROPERTIES
  COMPILE_OPTIONS "-O2;-foptimize-sibling-calls;-fno-sanitize=all" SKIP_UNITY_BUILD_INCLUSION ON SKIP_PRECOMPILE_HEADERS ON)
