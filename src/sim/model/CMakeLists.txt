verbena_folder(USES core/engine)
