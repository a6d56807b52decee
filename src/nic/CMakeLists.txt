# The live device: our libibverbs.so.1.
foreach(folder link status runtime verbs rdma_cm preload)
  add_subdirectory(${folder})
endforeach()

# libmlx5 and libefa, which many programs link, bind to a private interface whose version and members
# change with rdma-core. It is read from the installed library. What provider.cpp does not define, refuses.
find_library(SYSTEM_IBVERBS ibverbs REQUIRED)
execute_process(COMMAND ${CMAKE_NM} -D --defined-only ${SYSTEM_IBVERBS}
                OUTPUT_VARIABLE system_symbols COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCH "IBVERBS_PRIVATE_[0-9]+" private_version "${system_symbols}")
string(REGEX MATCHALL "[A-Za-z0-9_]+@@${private_version}" private_symbols "${system_symbols}")
list(TRANSFORM private_symbols REPLACE "@@.*" "")
configure_file(libibverbs.map.in libibverbs.map @ONLY)

set(refused ${private_symbols})
list(REMOVE_ITEM refused ibv_query_gid_type ibv_read_ibdev_sysfs_file verbs_allow_disassociate_destroy
     verbs_open_device _verbs_init_and_alloc_context)
list(TRANSFORM refused REPLACE "(.+)" "VERBENA_REFUSED(\\1)")
list(JOIN refused "\n" refused)
file(CONFIGURE OUTPUT refused_provider_calls.inc CONTENT "${refused}\n")

add_library(verbena_nic SHARED embedded_fmt.cpp)
verbena_hold_whole(verbena_nic nic/verbs nic/rdma_cm nic/preload)
verbena_optimise_at_link(verbena_nic)
set_target_properties(verbena_nic PROPERTIES
  OUTPUT_NAME ibverbs SOVERSION 1
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/verbena
  LINK_DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/libibverbs.map)
# nodelete: the progress thread and the signal handlers outlive a dlclose.
target_link_options(verbena_nic PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/libibverbs.map
  LINKER:--exclude-libs,ALL,--as-needed,--gc-sections,-Bsymbolic-functions,-z,nodelete)
if(NOT VERBENA_SANITIZE)
  # A preloaded libstdc++.so would displace the newer one that a program may bring along.
  target_link_options(verbena_nic PRIVATE -static-libstdc++)
endif()
