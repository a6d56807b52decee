verbena_folder(USES nic/verbs core/cm)
