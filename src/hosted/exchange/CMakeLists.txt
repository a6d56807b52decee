verbena_folder(USES sim/host)
