verbena_folder(USES lib/verbs core/channel LINKS Threads::Threads)
