verbena_folder(DEPENDS fmt::fmt)
target_compile_definitions(verbena_base PRIVATE VERBENA_VERSION="${PROJECT_VERSION}")
