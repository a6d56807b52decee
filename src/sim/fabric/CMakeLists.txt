verbena_folder(HOT USES sim/model)
