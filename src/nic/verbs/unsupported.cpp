// The verbs that the device does not have. Each fails with EOPNOTSUPP.
#include "nic/verbs/context.hpp"

namespace verbena::nic::verbs {
namespace {

std::nullptr_t refuse_object(std::string_view call) {
  report_unsupported(call);
  return nullptr;
}

}  // namespace

void install_unsupported_calls(verbs_context& calls) {
  calls.open_xrcd = [](auto...) -> ibv_xrcd* { return refuse_object("ibv_open_xrcd"); };
  calls.open_qp = [](auto...) -> ibv_qp* { return refuse_object("ibv_open_qp"); };
  calls.get_srq_num = [](auto...) { return report_unsupported("ibv_get_srq_num"); };
  calls.post_srq_ops = [](ibv_srq* /*srq*/, ibv_ops_wr* first, ibv_ops_wr** bad) {
    *bad = first;
    return report_unsupported("ibv_post_srq_ops");
  };
  calls.create_wq = [](auto...) -> ibv_wq* { return refuse_object("ibv_create_wq"); };
  calls.create_rwq_ind_table = [](auto...) -> ibv_rwq_ind_table* {
    return refuse_object("ibv_create_rwq_ind_table");
  };
  calls.ibv_create_flow = [](auto...) -> ibv_flow* { return refuse_object("ibv_create_flow"); };
  calls.create_flow_action_esp = [](auto...) -> ibv_flow_action* {
    return refuse_object("ibv_create_flow_action_esp");
  };
  calls.create_counters = [](auto...) -> ibv_counters* { return refuse_object("ibv_create_counters"); };
  calls.alloc_dm = [](auto...) -> ibv_dm* { return refuse_object("ibv_alloc_dm"); };
  calls.alloc_null_mr = [](auto...) -> ibv_mr* { return refuse_object("ibv_alloc_null_mr"); };
  calls.modify_cq = [](auto...) { return report_unsupported("ibv_modify_cq"); };
  calls.modify_qp_rate_limit = [](auto...) { return report_unsupported("ibv_modify_qp_rate_limit"); };
}

VERBENA_BEGIN_VERBS

ibv_context* ibv_import_device(int /*cmd_fd*/) { return refuse_object(__func__); }
ibv_pd* ibv_import_pd(ibv_context* /*context*/, uint32_t /*handle*/) { return refuse_object(__func__); }
ibv_mr* ibv_import_mr(ibv_pd* /*pd*/, uint32_t /*handle*/) { return refuse_object(__func__); }
ibv_dm* ibv_import_dm(ibv_context* /*context*/, uint32_t /*handle*/) { return refuse_object(__func__); }
void ibv_unimport_pd(ibv_pd* /*pd*/) { report_unsupported(__func__); }
void ibv_unimport_mr(ibv_mr* /*mr*/) { report_unsupported(__func__); }
void ibv_unimport_dm(ibv_dm* /*dm*/) { report_unsupported(__func__); }

ibv_mr* ibv_reg_dmabuf_mr(ibv_pd* /*pd*/, uint64_t /*offset*/, size_t /*length*/, uint64_t /*iova*/,
                          int /*fd*/, int /*access*/) {
  return refuse_object(__func__);
}

int ibv_resolve_eth_l2_from_gid(ibv_context* /*context*/, ibv_ah_attr* /*attr*/, uint8_t* /*eth_mac*/,
                                uint16_t* /*vid*/) {
  return -report_unsupported(__func__);
}

// librdmacm tries these two on every connection, so they would only clutter the explanations.
int ibv_query_ece(ibv_qp* /*qp*/, ibv_ece* /*ece*/) { return errno = EOPNOTSUPP; }
int ibv_set_ece(ibv_qp* /*qp*/, ibv_ece* /*ece*/) { return errno = EOPNOTSUPP; }

VERBENA_END_VERBS

}  // namespace verbena::nic::verbs
