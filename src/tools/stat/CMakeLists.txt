verbena_folder(USES nic/runtime)
target_compile_options(verbena_tools_stat PRIVATE -O0)
