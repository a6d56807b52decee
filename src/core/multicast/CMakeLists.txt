verbena_folder(DEPENDS verbena_wire ${SODIUM_ARCHIVE})
