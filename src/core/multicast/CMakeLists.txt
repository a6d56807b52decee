verbena_folder(USES core/wire LINKS ${SODIUM_ARCHIVE})
