verbena_folder(HOT LINKS verbena_fmt)
target_compile_definitions(verbena_core_base PRIVATE VERBENA_VERSION="${PROJECT_VERSION}")
