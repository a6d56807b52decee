verbena_folder(USES nic/verbs LINKS ${CMAKE_DL_LIBS})
