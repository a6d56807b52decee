verbena_folder(HOT USES core/wire LINKS ${SODIUM_ARCHIVE})
