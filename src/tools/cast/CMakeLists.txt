verbena_folder(USES tools/common LINKS verbena_lib)
