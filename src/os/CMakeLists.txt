verbena_folder(HOT USES core/base)
