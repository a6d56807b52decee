verbena_folder(DEPENDS verbena_base)
