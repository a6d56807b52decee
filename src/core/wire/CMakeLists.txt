find_library(ISAL_LIBRARY isal REQUIRED)
verbena_folder(DEPENDS verbena_base ${ISAL_LIBRARY})
