verbena_folder(HOT USES sim/fabric)
