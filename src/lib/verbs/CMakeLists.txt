find_library(VERBENA_IBVERBS ibverbs REQUIRED)
find_library(VERBENA_RDMACM rdmacm REQUIRED)
verbena_folder(USES os LINKS ${VERBENA_RDMACM} ${VERBENA_IBVERBS})
target_include_directories(verbena_lib_verbs PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
