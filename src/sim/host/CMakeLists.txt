verbena_folder(USES sim/fabric)
