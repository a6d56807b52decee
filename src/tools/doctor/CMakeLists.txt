verbena_folder(USES tools/common nic/runtime)
target_compile_options(verbena_tools_doctor PRIVATE -O0)
