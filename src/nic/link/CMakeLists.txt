verbena_folder(HOT USES core/engine os)
