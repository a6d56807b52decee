verbena_folder(USES tools/common lib/groups)
