#include "core/channel/ingress.hpp"

#include <cerrno>
#include <utility>

namespace verbena::channel {

Ingress::Ingress(SharedIngress& shared, CreditPeer& peer, ChannelId channel)
    : shared_(shared), account_(peer, channel) {
  shared.pool.open(account_);
}

Result<> Ingress::handle_data(std::span<const std::byte> payload) {
  if (payload.size() > shared_.max_message_bytes)
    return refuse(EPROTO, "a message of {} bytes", payload.size());
  const uint64_t cost = cost_of(payload.size());
  if (auto spent = shared_.pool.spend(account_, cost); !spent) return spent;
  shared_.pool.arrive(account_, cost);
  if (closed_here_) {
    shared_.pool.handle(account_, cost);
  } else {
    shared_.driver.deliver(owner, payload);
  }
  return {};
}

Result<> Ingress::handle_offer(uint32_t size) {
  if (size <= kMaxFramedBytes || size > shared_.max_message_bytes)
    return refuse(EPROTO, "an offer of {} bytes", size);
  if (auto spent = shared_.pool.spend(account_, cost_of(size)); !spent) return spent;
  const auto buffer = shared_.driver.allocate_rendezvous(size);
  if (!buffer) return failure_of(buffer);
  placed_.push_back(*buffer);
  shared_.control.push({RecordType::kPlace, account_.channel(), {buffer->place.address, buffer->place.key}});
  return {};
}

Result<> Ingress::handle_written() {
  if (placed_.empty()) return refuse(EPROTO, "the end of a message that it never offered");
  const RendezvousBuffer buffer = placed_.front();
  placed_.pop_front();
  shared_.pool.arrive(account_, cost_of(buffer.size));
  if (closed_here_) {
    shared_.driver.release(buffer);
    handled(buffer.size);
  } else {
    shared_.driver.deliver(owner, buffer);
  }
  return {};
}

Result<> Ingress::handle_demand(const Record& record) {
  if (record.fields[2] > cost_of(shared_.max_message_bytes))
    return refuse(EPROTO, "a demand for {} bytes of credit", record.fields[2]);
  const auto current = shared_.pool.demand(account_, record.fields[0], record.fields[1], record.fields[2]);
  if (!current) return failure_of(current);
  // The grant that it has not seen may still be waiting here for a ride.
  if (!*current) shared_.control.hurry();
  return {};
}

Result<> Ingress::handle_close() {
  if (!placed_.empty()) return refuse(EPROTO, "a close in the middle of a message");
  closed_by_peer_ = true;
  shared_.pool.retire(account_);
  if (void* former = std::exchange(owner, nullptr)) shared_.driver.handle_close(former);
  return {};
}

void Ingress::close() {
  owner = nullptr;
  closed_here_ = true;
  shared_.pool.handle(account_, account_.ready());
}

void Ingress::abandon() {
  for (; !placed_.empty(); placed_.pop_front()) shared_.driver.release(placed_.front());
}

}  // namespace verbena::channel
