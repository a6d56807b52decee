verbena_folder(USES core/wire)
