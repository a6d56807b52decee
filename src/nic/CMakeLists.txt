# The live device: our libibverbs.so.1.
foreach(folder link status runtime verbs rdma_cm preload exports)
  add_subdirectory(${folder})
endforeach()

add_library(verbena_nic SHARED)
verbena_hold_whole(verbena_nic nic/verbs nic/rdma_cm nic/preload nic/exports)
verbena_optimise_at_link(verbena_nic)
set_target_properties(verbena_nic PROPERTIES
  OUTPUT_NAME ibverbs SOVERSION 1
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/verbena
  LINK_DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/exports/libibverbs.map)
# nodelete: the progress thread and the signal handlers outlive a dlclose.
target_link_options(verbena_nic PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/exports/libibverbs.map
  LINKER:--exclude-libs,ALL,-Bsymbolic-functions,-z,nodelete)
# The library's own blocks go back to the process's allocator, which may come before it.
target_link_options(verbena_nic PRIVATE LINKER:--export-dynamic-symbol=free,--export-dynamic-symbol=realloc)
# A preloaded libstdc++.so would displace the newer one that a program may bring along.
verbena_stand_alone(verbena_nic)
if(NOT VERBENA_SANITIZE)
  target_sources(verbena_nic PRIVATE ${CMAKE_CURRENT_SOURCE_DIR}/allocation.cpp)
endif()
