#include "tools/perf/verbs_carrier.hpp"

#include <poll.h>

#include <algorithm>
#include <array>
#include <thread>

#include "os/clock.hpp"

namespace verbena::tools::perf {
namespace {

using namespace std::chrono_literals;

constexpr Duration kConnectTime = 20s;
constexpr uint32_t kSignalEvery = 8;
constexpr uint64_t kMaxQueueDepth = 4096;
constexpr uint64_t kMaxReceiveMemory = 256 << 20;
/// It waits as the library does, so that neither gains from spinning.
constexpr Duration kYieldAfter = 10us;
constexpr Duration kSpinTime = EndpointOptions{}.spin_time;

void check(int code, std::string_view action) {
  value_or_throw(lib::verbs::check(code < 0 ? errno : code, action));
}

}  // namespace

VerbsCarrier::VerbsCarrier(const Settings& settings, LibraryCarrier& control)
    : settings_(settings), control_(control), events_(value_or_throw(lib::verbs::create_event_channel())) {}

void VerbsCarrier::open_device(ibv_context* context) {
  const uint64_t affordable = kMaxReceiveMemory / std::max(settings_.receive_bytes, 1U);
  const uint64_t slots = std::min({settings_.outstanding + 1, affordable, kMaxQueueDepth});
  send_capacity_ = std::min(settings_.outstanding / settings_.queue_pairs, kMaxQueueDepth) + 2 * kSignalEvery;

  domain_ = value_or_throw(
      lib::verbs::own<lib::verbs::Domain>(ibv_alloc_pd(context), "allocate a protection domain"));
  if (!settings_.send_memory.empty()) {
    send_registration_ = value_or_throw(lib::verbs::register_memory(domain_.get(), settings_.send_memory, 0));
  }
  receive_memory_ = value_or_throw(lib::verbs::Memory::allocate(
      domain_.get(), slots * settings_.receive_bytes + 1, IBV_ACCESS_LOCAL_WRITE));
  notifications_ = value_or_throw(lib::verbs::create_completion_channel(context));
  const uint64_t capacity = slots + settings_.queue_pairs * (send_capacity_ / kSignalEvery);
  completions_ = value_or_throw(lib::verbs::own<lib::verbs::CompletionQueue>(
      ibv_create_cq(context, capacity, nullptr, notifications_.get(), 0), "create a completion queue"));
  receives_ = value_or_throw(lib::verbs::create_shared_receive_queue(domain_.get(), slots));
  for (uint64_t slot = 0; slot < slots; ++slot) post_receive(slot);
}

rdma_cm_id* VerbsCarrier::add_link(lib::verbs::Identifier identifier) {
  if (!domain_) open_device(identifier->verbs);
  max_inline_ = value_or_throw(lib::verbs::create_queue_pair(
      identifier.get(), domain_.get(), completions_.get(), receives_.get(), send_capacity_));
  return links_.emplace_back(Link{std::move(identifier), send_capacity_}).identifier.get();
}

void VerbsCarrier::connect(const std::string& host, uint16_t port) {
  rdma_cm_id* identifier =
      add_link(value_or_throw(lib::verbs::find_route(events_.get(), host, port, kConnectTime)));
  rdma_conn_param parameters = lib::verbs::connection_parameters(identifier);
  check(rdma_connect(identifier, &parameters), "connect a queue pair");
  value_or_throw(lib::verbs::expect_event(events_.get(), RDMA_CM_EVENT_ESTABLISHED, kConnectTime));
  lib::verbs::shorten_rnr_wait(identifier);
}

uint16_t VerbsCarrier::listen(const std::string& address) {
  listener_ = value_or_throw(lib::verbs::listen(events_.get(), address, 0));
  return lib::verbs::local_port(listener_.get());
}

void VerbsCarrier::accept() {
  // The next request may overtake the news that this connection is established.
  for (uint32_t established = 0; established < settings_.queue_pairs;) {
    const auto event = lib::verbs::next_event(events_.get(), kConnectTime);
    if (!event) throw std::runtime_error("the client did not connect its queue pairs");
    if (event->type == RDMA_CM_EVENT_CONNECT_REQUEST) {
      rdma_cm_id* identifier = add_link(lib::verbs::Identifier(event->identifier));
      rdma_conn_param parameters = lib::verbs::connection_parameters(identifier);
      parameters.initiator_depth = std::min(parameters.initiator_depth, event->initiator_depth);
      check(rdma_accept(identifier, &parameters), "accept a queue pair");
    } else if (event->type == RDMA_CM_EVENT_ESTABLISHED) {
      lib::verbs::shorten_rnr_wait(event->identifier);
      ++established;
    } else {
      throw std::runtime_error(lib::verbs::explain(*event).message);
    }
  }
  listener_.reset();
}

std::unique_lock<std::mutex> VerbsCarrier::lock() {
  return settings_.locked ? std::unique_lock(mutex_) : std::unique_lock<std::mutex>();
}

std::span<std::byte> VerbsCarrier::receive_buffer(uint64_t slot) const {
  return receive_memory_.bytes().subspan(slot * settings_.receive_bytes, settings_.receive_bytes);
}

void VerbsCarrier::post_receive(uint64_t slot) {
  value_or_throw(
      lib::verbs::post_receive(receives_.get(), slot, receive_buffer(slot), receive_memory_.local_key()));
}

void VerbsCarrier::send(uint32_t channel, std::span<const std::byte> bytes) {
  const auto held = lock();
  const size_t index = channel / settings_.stride % links_.size();
  links_[index].waiting.push_back({channel, bytes});
  post_waiting(index);
}

void VerbsCarrier::post_waiting(size_t index) {
  Link& link = links_[index];
  for (; link.room > 0 && !link.waiting.empty(); link.waiting.pop_front(), --link.room) {
    const auto [channel, bytes] = link.waiting.front();
    ibv_sge part = lib::verbs::part_of(bytes, bytes.empty() ? 0 : send_registration_->lkey);
    ibv_send_wr request{
        .wr_id = index, .sg_list = &part, .num_sge = bytes.empty() ? 0 : 1, .opcode = IBV_WR_SEND_WITH_IMM};
    request.imm_data = htobe32(channel);
    if (bytes.size() <= max_inline_) request.send_flags |= IBV_SEND_INLINE;
    if (++link.posts % kSignalEvery == 0) request.send_flags |= IBV_SEND_SIGNALED;
    ibv_send_wr* refused = nullptr;
    check(ibv_post_send(link.identifier->qp, &request, &refused), "post a send");
  }
}

std::optional<Arrival> VerbsCarrier::poll() {
  const auto held = lock();
  std::array<ibv_wc, 32> batch;
  const int count = arrived_.empty() ? ibv_poll_cq(completions_.get(), batch.size(), batch.data()) : 0;
  if (count < 0) throw std::runtime_error("the completion queue failed");
  for (const ibv_wc& completion : std::span(batch).first(count)) {
    if (completion.status != IBV_WC_SUCCESS) {
      throw std::runtime_error(
          fmt::format("a work request failed: {}", ibv_wc_status_str(completion.status)));
    }
    if (completion.opcode == IBV_WC_SEND) {
      links_[completion.wr_id].room += kSignalEvery;
      post_waiting(completion.wr_id);
    } else {
      arrived_.push_back(completion);
    }
  }
  if (arrived_.empty()) return std::nullopt;
  const ibv_wc completion = arrived_.front();
  arrived_.pop_front();
  return Arrival{.channel = be32toh(completion.imm_data),
                 .bytes = receive_buffer(completion.wr_id).first(completion.byte_len),
                 .slot = completion.wr_id};
}

std::optional<Arrival> VerbsCarrier::next() {
  const Time start = os::now();
  for (Duration waited{}; waited < kSpinTime; waited = os::now() - start) {
    if (auto arrival = poll()) return arrival;
    if (waited > kYieldAfter) std::this_thread::yield();
  }
  check(ibv_req_notify_cq(completions_.get(), 0), "arm a completion queue");
  if (auto arrival = poll()) return arrival;
  pollfd readable{notifications_->fd, POLLIN, 0};
  if (::poll(&readable, 1, 10) <= 0) return control_.next(Timeout::zero());
  lib::verbs::take_notification(notifications_.get());
  return std::nullopt;
}

}  // namespace verbena::tools::perf
