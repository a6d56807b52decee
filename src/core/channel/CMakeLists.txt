verbena_folder(USES core/base)
