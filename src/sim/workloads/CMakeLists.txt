verbena_folder(USES sim/host core/channel core/multicast)
