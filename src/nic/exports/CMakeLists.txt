# What makes one library serve every release of rdma-core. Nothing here is read from the installed one.
verbena_folder(USES nic/verbs)
target_include_directories(verbena_nic_exports PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

# libmlx5, libefa and rdma-core's own programs bind to a private interface. Its version is the number of the
# release that last changed it: 34 from release 39 to 56, then 57, 59, 64 and 65. The ranges leave room for more.
set(empty_versions "")
set(provider_calls __ioctl_final_num_attrs __verbs_log execute_ioctl ibv_dmabuf_heap_destroy ibv_dmabuf_heap_free
  verbs_init_cq verbs_set_ops verbs_uninit_context)
foreach(release RANGE 34 99)
  string(APPEND empty_versions "IBVERBS_PRIVATE_${release} {};\n")
  list(APPEND provider_calls verbs_register_driver_${release})
endforeach()
foreach(minor RANGE 19 40)
  string(APPEND empty_versions "IBVERBS_1.${minor} {};\n")
endforeach()
configure_file(libibverbs.map.in libibverbs.map @ONLY)

# The kernel commands that any of the releases 39 to 65 offers its providers.
set(commands
  advise_mr alloc_dm alloc_dmah alloc_mw alloc_pd attach_mcast close_xrcd create_ah create_comp_cntr
  create_counters create_cq create_cq_ex create_cq_ex2 create_flow create_flow_action_esp create_qp
  create_qp_ex create_qp_ex2 create_rwq_ind_table create_srq create_srq_ex create_wq dealloc_mw dealloc_pd
  dereg_mr destroy_ah destroy_comp_cntr destroy_counters destroy_cq destroy_flow destroy_flow_action
  destroy_qp destroy_rwq_ind_table destroy_srq destroy_wq detach_mcast export_dmabuf_fd free_dm free_dmah
  get_context inc_comp_cntr inc_err_comp_cntr modify_cq modify_flow_action_esp modify_qp modify_qp_ex
  modify_srq modify_wq open_qp open_xrcd poll_cq post_recv post_send post_srq_recv qp_attach_comp_cntr
  query_comp_cntr_caps query_context query_device query_device_any query_mr query_port query_port_speed
  query_qp query_srq read_comp_cntr read_counters read_err_comp_cntr reg_dm_mr reg_dmabuf_mr reg_mr reg_mr_ex
  req_notify_cq rereg_mr resize_cq set_comp_cntr set_err_comp_cntr)
list(TRANSFORM commands PREPEND ibv_cmd_)
list(APPEND provider_calls ${commands})
list(TRANSFORM provider_calls REPLACE "(.+)" "VERBENA_PROVIDER_CALL(\\1, refuse_provider_call)")
list(JOIN provider_calls "\n" provider_calls)
file(CONFIGURE OUTPUT provider_calls.inc CONTENT "${provider_calls}\n")
