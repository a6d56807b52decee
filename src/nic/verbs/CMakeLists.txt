verbena_folder(HOT USES nic/runtime)
