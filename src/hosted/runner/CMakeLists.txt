verbena_folder(USES hosted/exchange sim/workloads os)
