#include "nic/runtime/runtime.hpp"

#include <unistd.h>

#include "nic/link/neighbours.hpp"
#include "nic/runtime/progress.hpp"
#include "os/saved_errno.hpp"

namespace verbena::nic::runtime {
namespace {

Failure inherited_failure() { return refuse(ENODEV, "the device was opened before fork; open it again"); }

}  // namespace

Runtime::Runtime(BiasedLock& lock, size_t device, Driver& driver)
    : lock_(lock), nic_(&driver.nic()), driver_(&driver), device_(device) {}

Time Runtime::now() { return driver_->now(); }
const Options& Runtime::options() const { return driver_->options(); }
bool Runtime::is_open() const { return driver_->port() != nullptr; }
std::vector<CounterValue> Runtime::counters() const { return driver_->counters(); }

bool Runtime::lock_from_outside() {
  constexpr Duration kPatience = std::chrono::seconds(1);
  const os::SavedErrno saved;
  return !lock_.is_held_here() && lock_.try_lock_until(os::now() + kPatience);
}

Time Runtime::time_of_send() { return progress_->time_of_post(); }

Time Runtime::time_of_receive() {
  return options().nic.stateless == engine::StatelessMode::kOff ? driver_->last_reading() : now();
}

void Runtime::drive_after_post(Time now) {
  if (is_open()) progress_->after_post(now);
}

void Runtime::drive_from_poll(const engine::CompletionQueue& queue) {
  if (is_open()) progress_->from_poll(queue);
}

void Runtime::prepare_to_sleep() {
  if (is_open()) progress_->hand_over();
}

void Runtime::note_arming() {
  if (is_open()) progress_->note_arming();
}

void Runtime::await_event(const std::atomic<size_t>& events, bool may_block) {
  if (is_open()) progress_->await_event(events, may_block);
}

void Runtime::drive() {
  if (is_open()) progress_->drive();
}

void Runtime::set_event_handler(EventHandler& handler) { driver_->set_event_handler(handler); }
void Runtime::add_agent(Agent& agent) { driver_->add_agent(agent); }

void Runtime::wake_at(Agent& agent, Time deadline) {
  driver_->wake_at(agent, deadline);
  if (is_open()) progress_->thread().update();
}

std::span<const Gid> Runtime::gids() const { return driver_->addresses().gids(); }
uint32_t Runtime::port_mtu() const { return driver_->addresses().mtu(); }

Result<wire::Address> Runtime::source_for(const wire::Address& destination) const {
  const link::Addresses& addresses = driver_->addresses();
  if (options().link.mode == link::Mode::kShm && !destination.is_multicast() &&
      !addresses.is_local(destination)) {
    return refuse(ENETUNREACH, "{} is another host, and --link is shm", to_string(destination));
  }
  return addresses.source_for(destination);
}

Result<bool> Runtime::reaches(const wire::Path& path) const {
  if (path.destination.is_multicast() || driver_->addresses().is_local(path.destination)) return true;
  return link::knows_next_hop(gids().front(), path.destination);
}

bool Runtime::is_cut_from(const wire::Address& address) {
  return is_open() && driver_->port()->outages().blocks(address);
}

bool Runtime::has_device_at(const wire::Address& address) {
  return is_open() && driver_->port()->directory().home_of(address).has_value();
}

bool Runtime::set_outage(Outage outage, bool lasts) { return driver_->set_outage(outage, lasts); }
bool Runtime::is_port_up() const { return driver_->is_port_up(); }

Result<> Runtime::join_multicast(const wire::Address& group) {
  if (!is_open()) return inherited_failure();
  return driver_->port()->join(group);
}

void Runtime::leave_multicast(const wire::Address& group) {
  if (is_open()) driver_->port()->leave(group);
}

uint8_t Runtime::slot() const { return driver_->slot(); }

void Runtime::send_mad(const wire::Path& path, const wire::Mad& mad) {
  if (!is_open()) return;
  // What the program sent before it disconnected goes first.
  driver_->transmit(now());
  driver_->port()->send(wire::management_packet(path, mad), now());
}

Result<> Runtime::claim_service(uint64_t service_id) {
  if (!is_open()) return inherited_failure();
  return driver_->port()->directory().claim_service(service_id);
}

void Runtime::release_service(uint64_t service_id) {
  if (is_open()) driver_->port()->directory().release_service(service_id);
}

std::optional<uint64_t> Runtime::incarnation(const wire::Address& address, uint8_t slot) {
  if (!is_open()) return std::nullopt;
  const link::Directory& directory = driver_->port()->directory();
  const auto home = directory.home_of(address);
  const auto resident = home ? directory.find(*home, slot) : std::nullopt;
  return resident ? std::optional(resident->incarnation) : std::nullopt;
}

void Runtime::report(std::string_view line) {
  const os::SavedErrno saved;
  os::write_all(STDERR_FILENO, fmt::format("verbena: {}\n", line));
}

}  // namespace verbena::nic::runtime
