// A node that copies its log into the next node's memory, and moves to its other NIC when a path fails.
//
//   replicate OWN_IP NEXT_IP OWN_IP NEXT_IP      one pair of addresses for each NIC
#include <arpa/inet.h>
#include <rdma/rdma_verbs.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <thread>
#include <vector>

namespace {

constexpr uint16_t kPort = 7000;
constexpr size_t kEntries = 1 << 20;
using Log = std::vector<uint64_t>;

/// Where the copy of a log lies.
struct Replica {
  uint64_t address;
  uint32_t key;
};

void must(bool succeeded, const char* action) {
  if (succeeded) return;
  std::perror(action);
  std::_Exit(1);
}

sockaddr_in ipv4(const char* address, uint16_t port) {
  return {AF_INET, htons(port), {inet_addr(address)}, {}};
}
sockaddr* generic(sockaddr_in& address) { return reinterpret_cast<sockaddr*>(&address); }

void add_queue_pair(rdma_cm_id* id) {
  ibv_qp_init_attr attributes{.cap = {1, 1, 1, 1, sizeof(uint64_t)}, .qp_type = IBV_QPT_RC, .sq_sig_all = 1};
  must(rdma_create_qp(id, nullptr, &attributes) == 0, "rdma_create_qp");
}

/// One wildcard listener serves both NICs. Memory is registered with each NIC that a peer comes by.
void keep_replica() {
  Log replica(kEntries);
  rdma_cm_id* listener = nullptr;
  sockaddr_in everywhere = ipv4("0.0.0.0", kPort);
  must(rdma_create_id(nullptr, &listener, nullptr, RDMA_PS_TCP) == 0 &&
           rdma_bind_addr(listener, generic(everywhere)) == 0 && rdma_listen(listener, 0) == 0,
       "listen");
  for (rdma_cm_id* id = nullptr; rdma_get_request(listener, &id) == 0;) {
    add_queue_pair(id);
    const ibv_mr* region =
        ibv_reg_mr(id->pd, replica.data(), kEntries * sizeof(uint64_t),
                   IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ);
    must(region != nullptr, "ibv_reg_mr");
    const Replica place{reinterpret_cast<uintptr_t>(replica.data()), region->rkey};
    rdma_conn_param offer{.private_data = &place, .private_data_len = sizeof place, .responder_resources = 1};
    rdma_accept(id, &offer);
  }
}

/// A connection from one of our NICs to the next node.
class Rail {
 public:
  /// It tries again while the next node does not listen yet.
  Rail(const char* own, const char* next) {
    sockaddr_in source = ipv4(own, 0), destination = ipv4(next, kPort);
    uint8_t ack_timeout = 14;  // Eight tries of 67 ms, where rdma_cm's own would take 4 s.
    rdma_conn_param offer{.initiator_depth = 1, .retry_count = 7};
    for (;; rdma_destroy_ep(id_)) {
      must(rdma_create_id(nullptr, &id_, nullptr, RDMA_PS_TCP) == 0 &&
               rdma_set_option(id_, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &ack_timeout, 1) == 0 &&
               rdma_resolve_addr(id_, generic(source), generic(destination), 1000) == 0 &&
               rdma_resolve_route(id_, 1000) == 0,
           "resolve");
      add_queue_pair(id_);
      if (rdma_connect(id_, &offer) == 0) break;
      must(errno == ECONNREFUSED, "rdma_connect");
    }
    std::memcpy(&replica_, id_->event->param.conn.private_data, sizeof replica_);
  }
  Rail(const Rail&) = delete;
  Rail& operator=(const Rail&) = delete;
  ~Rail() { rdma_destroy_ep(id_); }

  const char* device() const { return ibv_get_device_name(id_->verbs->device); }

  bool write(size_t index, uint64_t entry) {
    return rdma_post_write(id_, nullptr, &entry, sizeof entry, nullptr, IBV_SEND_INLINE,
                           replica_.address + index * sizeof entry, replica_.key) == 0 &&
           completes();
  }

  /// Whether the replica starts with `log`.
  bool holds(const Log& log) {
    if (log.empty()) return true;
    Log copy(log.size());
    const size_t bytes = copy.size() * sizeof(uint64_t);
    ibv_mr* region = rdma_reg_msgs(id_, copy.data(), bytes);
    must(region != nullptr, "rdma_reg_msgs");
    const bool read =
        rdma_post_read(id_, nullptr, copy.data(), bytes, region, 0, replica_.address, replica_.key) == 0 &&
        completes();
    rdma_dereg_mr(region);
    return read && copy == log;
  }

 private:
  bool completes() {
    ibv_wc completion{};
    must(rdma_get_send_comp(id_, &completion) == 1, "rdma_get_send_comp");
    if (completion.status == IBV_WC_SUCCESS) return true;
    std::printf("%s failed: %s\n", device(), ibv_wc_status_str(completion.status));
    return false;
  }

  rdma_cm_id* id_ = nullptr;
  Replica replica_{};
};

}  // namespace

int main(int count, char** words) {
  if (count != 5) {
    std::fputs("usage: replicate OWN_IP NEXT_IP OWN_IP NEXT_IP\n", stderr);
    return 2;
  }
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  std::thread(keep_replica).detach();
  Log log;
  for (int nic = 0; log.size() < kEntries; nic = 1 - nic) {
    Rail rail(words[1 + 2 * nic], words[2 + 2 * nic]);
    must(rail.holds(log), "the replica lacks an entry that was acknowledged");
    for (const size_t checked = log.size();
         log.size() < kEntries && rail.write(log.size(), log.size() + 1);) {
      log.push_back(log.size() + 1);
      if (log.size() == checked + 1)
        std::printf("replicating over %s; %zu entries are intact\n", rail.device(), checked);
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
  }
}
