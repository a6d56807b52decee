#pragma once

#include <gtest/gtest.h>
#include <infiniband/verbs.h>
#include <sys/mman.h>

#include <cerrno>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

// Thin owners over libibverbs. They throw where a step that is not under test fails.
namespace verbena::verbs_test {

inline constexpr uint8_t kPort = 1;
inline constexpr uint32_t kQueueKey = 0x1234;
inline constexpr uint32_t kRoutingHeaderBytes = sizeof(ibv_grh);
inline constexpr unsigned kRemoteAccess =
    IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;
inline constexpr unsigned kFullAccess = kRemoteAccess | IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND;

void must(int code, const char* what = "a verb");

struct Destroy {
  void operator()(ibv_context* object) const { ibv_close_device(object); }
  void operator()(ibv_pd* object) const { ibv_dealloc_pd(object); }
  void operator()(ibv_td* object) const { ibv_dealloc_td(object); }
  void operator()(ibv_mr* object) const { ibv_dereg_mr(object); }
  void operator()(ibv_mw* object) const { ibv_dealloc_mw(object); }
  void operator()(ibv_ah* object) const { ibv_destroy_ah(object); }
  void operator()(ibv_qp* object) const { ibv_destroy_qp(object); }
  void operator()(ibv_srq* object) const { ibv_destroy_srq(object); }
  void operator()(ibv_cq* object) const { ibv_destroy_cq(object); }
  void operator()(ibv_comp_channel* object) const { ibv_destroy_comp_channel(object); }
};

template <typename T>
using Owned = std::unique_ptr<T, Destroy>;

template <typename T>
Owned<T> own(T* object) {
  must(object == nullptr ? -1 : 0, "making an object");
  return Owned<T>(object);
}

/// The errno of a verb that should have made no object, or 0 if it made one.
template <typename T>
int refusal(T* object) {
  return Owned<T>(object) == nullptr ? errno : 0;
}

bool is_readable(int descriptor, int milliseconds);
/// Waits until `condition` holds, calling no verb itself.
bool eventually(const std::function<bool()>& condition);
ibv_gid gid_of(const char* ipv6_text);

/// The first device, with a protection domain.
struct Device {
  Device();

  /// The first RoCEv2 entry of that IP version, or -1.
  int find_gid(bool ipv4) const;
  ibv_gid gid() const;
  ibv_ah_attr address_of(const ibv_gid& destination) const;
  ibv_device_attr_ex attributes() const;
  ibv_port_attr port() const;
  /// The next asynchronous event, acknowledged.
  ibv_async_event event(int line = __builtin_LINE()) const;
  bool has_no_event() const;

  Owned<ibv_context> context;
  Owned<ibv_pd> pd;
  int gid_index;
};

/// Mapped pages, all zero at first.
class Pages {
 public:
  explicit Pages(size_t size);
  Pages(const Pages&) = delete;
  ~Pages() { munmap(bytes_, size_); }

  char* at(size_t offset = 0) const { return bytes_ + offset; }
  uint64_t address(size_t offset = 0) const { return reinterpret_cast<uintptr_t>(at(offset)); }
  uint64_t& word(size_t offset = 0) const { return *reinterpret_cast<uint64_t*>(at(offset)); }
  std::string text(size_t length, size_t offset = 0) const { return {at(offset), length}; }
  size_t size() const { return size_; }
  /// With bytes that are never 0 and do not repeat at any packet size.
  void fill() const;

 private:
  char* bytes_;
  size_t size_;
};

struct Shape {
  ibv_qp_type type = IBV_QPT_RC;
  ibv_qp_cap cap{128, 128, 4, 4, 64};
  int completions = 512;
  size_t bytes = 64 << 10;
  ibv_srq* srq = nullptr;
  ibv_comp_channel* channel = nullptr;
  ibv_cq* cq = nullptr;  ///< In place of one of its own.
  ibv_pd* pd = nullptr;  ///< In place of the device's.
  uint64_t operations = 0;
  bool signal_all = false;
};

struct Connection {
  unsigned access = kRemoteAccess;
  uint8_t timeout = 18;
  uint8_t retry_count = 7;
  uint8_t rnr_retry = 7;
  uint32_t psn = 0xfffff0;  ///< Most tests cross the wrap.
  ibv_qp_state last_state = IBV_QPS_RTS;
};
/// For a peer that will not answer.
inline constexpr Connection kImpatient{.timeout = 10, .retry_count = 1};

/// What a peer needs to know of an end.
struct Target {
  uint32_t number;
  uint32_t key;
  uint64_t address;
};

/// A signalled work request with its gather list.
struct Request : ibv_send_wr {
  Request(ibv_wr_opcode verb, std::vector<ibv_sge> list, const Target& target = {}, uint64_t id = 1);
  ibv_send_wr* linked();

  std::vector<ibv_sge> parts;
};

/// A queue pair with one completion queue and one registered buffer.
struct End {
  explicit End(const Device& its_device, const Shape& shape = {});

  /// From RESET.
  void connect(uint32_t peer, const Connection& connection = {}) const;
  int modify(ibv_qp_attr attributes, int mask) const;
  int move_to(ibv_qp_state state) const { return modify({.qp_state = state}, IBV_QP_STATE); }
  ibv_qp_attr query() const;
  bool reaches(ibv_qp_state state) const;

  ibv_sge part(uint32_t length, size_t offset = 0) const {
    return {memory.address(offset), length, mr->lkey};
  }
  Target target(size_t offset = 0) const { return {qp->qp_num, mr->rkey, memory.address(offset)}; }
  int post(Request request) const;
  /// In one call.
  int post_list(std::vector<Request>& requests) const;
  int send(uint32_t length, uint64_t id = 1) const { return post({IBV_WR_SEND, {part(length)}, {}, id}); }
  /// To its shared queue, if it has one.
  int receive(std::vector<ibv_sge> parts, uint64_t id = 1) const;
  int receive(uint64_t id = 1) const { return receive({part(memory.size())}, id); }
  /// Posts, and gives the status of the next completion.
  ibv_wc_status run(Request request, int line = __builtin_LINE()) const;
  ibv_wc next(int line = __builtin_LINE()) const;
  bool stays_quiet() const;

  const Device& device;
  Pages memory;
  Owned<ibv_mr> mr;
  Owned<ibv_cq> own_cq;
  ibv_cq* cq;
  ibv_qp_cap granted;
  Owned<ibv_qp> qp;
};

/// Two ends in RTS. The client's buffer is filled.
struct Pair {
  explicit Pair(const Device& device, const Shape& shape = {}, const Connection& connection = {})
      : Pair(device, shape, shape, connection) {}
  Pair(const Device& device, const Shape& client_shape, const Shape& server_shape,
       const Connection& connection);

  /// Of the client's first bytes, to the server.
  Request request(ibv_wr_opcode verb, uint32_t length, uint64_t id = 1) const;
  bool arrived(size_t length, size_t offset = 0) const;
  /// Whether a SEND gets through.
  bool works() const;

  End client;
  End server;
  Owned<ibv_ah> handle;  ///< Only for UD.
};

class WithDevice : public testing::Test {
 protected:
  Device device;
  ibv_context* context = device.context.get();
  ibv_pd* pd = device.pd.get();
};

}  // namespace verbena::verbs_test
