#include "lib/verbs/verbs.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include <cerrno>

#include "os/descriptor.hpp"

namespace verbena::lib::verbs {

Failure cannot(std::string_view action) {
  if (errno == 0) errno = EIO;
  return os::system_failure(action);
}

Failure no_device() {
  return refuse(ENODEV, "no RDMA device: on a machine without one, start the program with `verbena run --`");
}

Result<Registration> register_memory(ibv_pd* domain, std::span<std::byte> memory, int access) {
  ibv_mr* region = ibv_reg_mr(domain, memory.data(), memory.size(), access);
  if (region != nullptr) return Registration(region);
  if (errno != ENOMEM) return cannot("register memory");
  return refuse(ENOMEM, "cannot register {} bytes: raise the limit on locked memory (ulimit -l)",
                memory.size());
}

Result<CompletionChannel> create_completion_channel(ibv_context* context) {
  CompletionChannel channel(ibv_create_comp_channel(context));
  if (!channel || fcntl(channel->fd, F_SETFL, O_NONBLOCK) != 0) return cannot("create a completion channel");
  return channel;
}

bool take_notification(ibv_comp_channel* channel) {
  ibv_cq* queue = nullptr;
  void* context = nullptr;
  if (ibv_get_cq_event(channel, &queue, &context) != 0) return false;
  ibv_ack_cq_events(queue, 1);
  return true;
}

Result<SharedReceiveQueue> create_shared_receive_queue(ibv_pd* domain, uint32_t capacity) {
  ibv_srq_init_attr attributes{.attr = {.max_wr = capacity, .max_sge = 1}};
  return own<SharedReceiveQueue>(ibv_create_srq(domain, &attributes), "create a shared receive queue");
}

Result<> post_receive(ibv_srq* queue, uint64_t id, std::span<std::byte> buffer, uint32_t key) {
  ibv_sge part = part_of(buffer, key);
  ibv_recv_wr request{.wr_id = id, .sg_list = &part, .num_sge = buffer.empty() ? 0 : 1};
  ibv_recv_wr* refused = nullptr;
  return check(ibv_post_srq_recv(queue, &request, &refused), "post a receive");
}

Result<Memory> Memory::allocate(ibv_pd* domain, size_t bytes, int access) {
  void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) return cannot("allocate memory");
  Memory memory;
  memory.pages_ = {static_cast<std::byte*>(pages), Unmapper{bytes}};
  if (domain == nullptr) return memory;
  auto registration = register_memory(domain, memory.bytes(), access);
  if (!registration) return failure_of(registration);
  memory.registration_ = std::move(*registration);
  return memory;
}

Memory& Memory::operator=(Memory&& other) noexcept {
  // The old pages must outlast their registration.
  registration_ = std::move(other.registration_);
  pages_ = std::move(other.pages_);
  return *this;
}

void Memory::Unmapper::operator()(std::byte* pages) const { munmap(pages, bytes); }

}  // namespace verbena::lib::verbs
