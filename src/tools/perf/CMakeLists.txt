verbena_folder(DEPENDS verbena_client verbena_rdma Threads::Threads)
