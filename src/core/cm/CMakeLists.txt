verbena_folder(DEPENDS verbena_wire)
