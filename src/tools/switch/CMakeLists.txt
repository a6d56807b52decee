verbena_folder(USES nic/runtime core/multicast hosted/exchange)
