verbena_folder(USES lib/verbs core/multicast LINKS Threads::Threads)
