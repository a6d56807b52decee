verbena_folder(USES os)
