verbena_folder(DEPENDS verbena_link Threads::Threads)
