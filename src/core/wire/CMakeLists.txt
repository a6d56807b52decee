find_library(ISAL_LIBRARY isal REQUIRED)
verbena_folder(HOT USES core/base LINKS ${ISAL_LIBRARY})
