verbena_folder(USES lib/verbs LINKS verbena_lib Threads::Threads)
