verbena_folder(USES hosted/exchange)
