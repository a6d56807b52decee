#include "fixtures.hpp"

#include <arpa/inet.h>
#include <poll.h>
#include <unistd.h>

#include <chrono>
#include <cstring>
#include <stdexcept>

namespace verbena::verbs_test {
namespace {

constexpr int kPatienceMilliseconds = 20'000;
constexpr int kQuietMilliseconds = 10;

bool holds_within(int milliseconds, const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(milliseconds);
  for (int tries = 0; !condition(); ++tries) {
    if (std::chrono::steady_clock::now() > deadline) return condition();
    if (tries > 100) usleep(100);
  }
  return true;
}

void must_come(bool came, const std::string& what, int line) {
  if (!came) throw std::runtime_error("no " + what + " came for line " + std::to_string(line));
}

Owned<ibv_context> open_first_device() {
  const std::unique_ptr<ibv_device*, void (*)(ibv_device**)> list(ibv_get_device_list(nullptr),
                                                                  ibv_free_device_list);
  if (list == nullptr || *list == nullptr) throw std::runtime_error("there is no RDMA device");
  return own(ibv_open_device(*list));
}

}  // namespace

void must(int code, const char* what) {
  if (code != 0) throw std::runtime_error(std::string(what) + ": " + std::strerror(code > 0 ? code : errno));
}

bool is_readable(int descriptor, int milliseconds) {
  pollfd watched{.fd = descriptor, .events = POLLIN};
  return poll(&watched, 1, milliseconds) == 1;
}

bool eventually(const std::function<bool()>& condition) {
  return holds_within(kPatienceMilliseconds, condition);
}

ibv_gid gid_of(const char* ipv6_text) {
  ibv_gid gid{};
  must(inet_pton(AF_INET6, ipv6_text, gid.raw) == 1 ? 0 : EINVAL, ipv6_text);
  return gid;
}

Device::Device()
    : context(open_first_device()), pd(own(ibv_alloc_pd(context.get()))), gid_index(find_gid(true)) {}

int Device::find_gid(bool ipv4) const {
  std::vector<ibv_gid_entry> table(port().gid_tbl_len);
  table.resize(ibv_query_gid_table(context.get(), table.data(), table.size(), 0));
  for (const ibv_gid_entry& entry : table) {
    const bool is_ipv4 = std::memcmp(entry.gid.raw, gid_of("::ffff:0:0").raw, 12) == 0;
    if (entry.gid_type == IBV_GID_TYPE_ROCE_V2 && is_ipv4 == ipv4) return entry.gid_index;
  }
  return -1;
}

ibv_gid Device::gid() const {
  ibv_gid gid{};
  must(ibv_query_gid(context.get(), kPort, gid_index, &gid));
  return gid;
}

ibv_ah_attr Device::address_of(const ibv_gid& destination) const {
  return {.grh = {.dgid = destination, .sgid_index = static_cast<uint8_t>(gid_index), .hop_limit = 1},
          .is_global = 1,
          .port_num = kPort};
}

ibv_device_attr_ex Device::attributes() const {
  ibv_device_attr_ex attributes{};
  must(ibv_query_device_ex(context.get(), nullptr, &attributes));
  return attributes;
}

ibv_port_attr Device::port() const {
  ibv_port_attr attributes{};
  must(ibv_query_port(context.get(), kPort, &attributes));
  return attributes;
}

ibv_async_event Device::event(int line) const {
  must_come(is_readable(context->async_fd, kPatienceMilliseconds), "event", line);
  ibv_async_event event{};
  must(ibv_get_async_event(context.get(), &event));
  ibv_ack_async_event(&event);
  return event;
}

bool Device::has_no_event() const { return !is_readable(context->async_fd, kQuietMilliseconds); }

Pages::Pages(size_t size)
    : bytes_(static_cast<char*>(
          mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))),
      size_(size) {
  must(bytes_ == MAP_FAILED ? -1 : 0, "mmap");
}

void Pages::fill() const {
  for (size_t index = 0; index < size_; ++index) bytes_[index] = static_cast<char>(1 + index % 251);
}

Request::Request(ibv_wr_opcode verb, std::vector<ibv_sge> list, const Target& target, uint64_t id)
    : ibv_send_wr{.wr_id = id, .opcode = verb, .send_flags = IBV_SEND_SIGNALED}, parts(std::move(list)) {
  if (verb == IBV_WR_ATOMIC_CMP_AND_SWP || verb == IBV_WR_ATOMIC_FETCH_AND_ADD) {
    wr.atomic = {.remote_addr = target.address, .rkey = target.key};
  } else {
    wr.rdma = {target.address, target.key};
  }
}

ibv_send_wr* Request::linked() {
  sg_list = parts.data();
  num_sge = static_cast<int>(parts.size());
  return this;
}

End::End(const Device& its_device, const Shape& shape)
    : device(its_device), memory(shape.bytes), cq(shape.cq) {
  ibv_pd* pd = shape.pd != nullptr ? shape.pd : device.pd.get();
  mr = own(ibv_reg_mr(pd, memory.at(), memory.size(), kFullAccess));
  if (cq == nullptr) {
    own_cq = own(ibv_create_cq(pd->context, shape.completions, this, shape.channel, 0));
    cq = own_cq.get();
  }
  ibv_qp_init_attr_ex wanted{this, cq, cq, shape.srq, shape.cap, shape.type, shape.signal_all};
  wanted.comp_mask = IBV_QP_INIT_ATTR_PD | (shape.operations != 0 ? IBV_QP_INIT_ATTR_SEND_OPS_FLAGS : 0);
  wanted.pd = pd;
  wanted.send_ops_flags = shape.operations;
  qp = own(ibv_create_qp_ex(pd->context, &wanted));
  granted = wanted.cap;
}

void End::connect(uint32_t peer, const Connection& connection) const {
  ibv_qp_attr attributes{.path_mtu = IBV_MTU_1024,
                         .qkey = kQueueKey,
                         .rq_psn = connection.psn,
                         .sq_psn = connection.psn,
                         .dest_qp_num = peer,
                         .qp_access_flags = connection.access,
                         .ah_attr = device.address_of(device.gid()),
                         .max_rd_atomic = 4,
                         .max_dest_rd_atomic = 4,
                         .min_rnr_timer = 12,
                         .port_num = kPort,
                         .timeout = connection.timeout,
                         .retry_cnt = connection.retry_count,
                         .rnr_retry = connection.rnr_retry};
  const auto step = [&](ibv_qp_state state, int datagram, int connected, int reliable) {
    attributes.qp_state = state;
    const int mask =
        qp->qp_type == IBV_QPT_UD ? datagram : connected | (qp->qp_type == IBV_QPT_RC ? reliable : 0);
    if (state <= connection.last_state) must(modify(attributes, IBV_QP_STATE | mask), "ibv_modify_qp");
  };
  constexpr int kPlace = IBV_QP_PKEY_INDEX | IBV_QP_PORT;
  step(IBV_QPS_INIT, kPlace | IBV_QP_QKEY, kPlace | IBV_QP_ACCESS_FLAGS, 0);
  step(IBV_QPS_RTR, 0, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN,
       IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
  step(IBV_QPS_RTS, IBV_QP_SQ_PSN, IBV_QP_SQ_PSN,
       IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC);
}

int End::modify(ibv_qp_attr attributes, int mask) const { return ibv_modify_qp(qp.get(), &attributes, mask); }

ibv_qp_attr End::query() const {
  ibv_qp_attr attributes{};
  ibv_qp_init_attr initial{};
  must(ibv_query_qp(qp.get(), &attributes, 2 * IBV_QP_DEST_QPN - 1, &initial));
  return attributes;
}

bool End::reaches(ibv_qp_state state) const {
  return eventually([&] { return query().qp_state == state; });
}

int End::post_list(std::vector<Request>& requests) const {
  for (size_t i = 1; i < requests.size(); ++i) requests[i - 1].next = requests[i].linked();
  ibv_send_wr* bad = nullptr;
  return ibv_post_send(qp.get(), requests.front().linked(), &bad);
}

int End::post(Request request) const {
  ibv_send_wr* bad = nullptr;
  return ibv_post_send(qp.get(), request.linked(), &bad);
}

int End::receive(std::vector<ibv_sge> parts, uint64_t id) const {
  ibv_recv_wr work{id, nullptr, parts.data(), static_cast<int>(parts.size())};
  ibv_recv_wr* bad = nullptr;
  return qp->srq != nullptr ? ibv_post_srq_recv(qp->srq, &work, &bad) : ibv_post_recv(qp.get(), &work, &bad);
}

ibv_wc_status End::run(Request request, int line) const {
  must(post(std::move(request)), "ibv_post_send");
  return next(line).status;
}

ibv_wc End::next(int line) const {
  ibv_wc completion{};
  const bool came = eventually([&] { return ibv_poll_cq(cq, 1, &completion) == 1; });
  must_come(came, "completion", line);
  return completion;
}

bool End::stays_quiet() const {
  ibv_wc completion{};
  return !holds_within(kQuietMilliseconds, [&] { return ibv_poll_cq(cq, 1, &completion) != 0; });
}

Pair::Pair(const Device& device, const Shape& client_shape, const Shape& server_shape,
           const Connection& connection)
    : client(device, client_shape), server(device, server_shape) {
  client.memory.fill();
  client.connect(server.qp->qp_num, connection);
  server.connect(client.qp->qp_num, connection);
  ibv_ah_attr address = device.address_of(device.gid());
  if (client_shape.type == IBV_QPT_UD) handle = own(ibv_create_ah(client.qp->pd, &address));
}

Request Pair::request(ibv_wr_opcode verb, uint32_t length, uint64_t id) const {
  Request request(verb, {client.part(length)}, server.target(), id);
  if (handle != nullptr) request.wr.ud = {handle.get(), server.qp->qp_num, kQueueKey};
  return request;
}

bool Pair::arrived(size_t length, size_t offset) const {
  return server.memory.text(length, offset) == client.memory.text(length);
}

bool Pair::works() const {
  constexpr uint64_t kId = 0x77;
  must(server.receive(kId), "ibv_post_recv");
  if (client.run(request(IBV_WR_SEND, 16)) != IBV_WC_SUCCESS) return false;
  const ibv_wc completion = server.next();
  return completion.status == IBV_WC_SUCCESS && completion.wr_id == kId;
}

}  // namespace verbena::verbs_test
