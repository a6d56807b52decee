find_library(VERBENA_IBVERBS ibverbs REQUIRED)
find_library(VERBENA_RDMACM rdmacm REQUIRED)
verbena_folder(DEPENDS verbena_os ${VERBENA_RDMACM} ${VERBENA_IBVERBS})
