verbena_folder(HOT USES nic/status LINKS Threads::Threads)
