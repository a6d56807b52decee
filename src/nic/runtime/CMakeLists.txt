verbena_folder(HOT USES nic/link LINKS Threads::Threads)
