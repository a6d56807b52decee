#include "nic/rdma_cm/service.hpp"

#include <unistd.h>

#include "nic/verbs/device_file.hpp"

void verbena::nic::verbs::start_connection_service() { rdma_cm::Service::current(); }

namespace verbena::nic::rdma_cm {
namespace {

std::vector<runtime::Runtime*> all_runtimes() {
  std::vector<runtime::Runtime*> runtimes;
  while (runtime::Runtime* next = runtime::Runtime::current(runtimes.size())) runtimes.push_back(next);
  return runtimes;
}

}  // namespace

Service& Service::current() {
  // A forked child gets runtimes of its own, and with them a service.
  static Service* service = nullptr;
  if (service == nullptr || service->runtimes_.front()->inherited()) {
    service = new Service(mix(getpid()) ^ runtime::Runtime::current()->now().time_since_epoch().count());
  }
  return *service;
}

Service::Service(uint64_t seed)
    : runtimes_(all_runtimes()), ports_(runtimes_, seed), addressing_(runtimes_, ports_) {
  for (runtime::Runtime* runtime : runtimes_) devices_.emplace_back(*runtime, ids_, ports_, ++seed);
}

void Service::destroy(Identifier& id) {
  for (const QueuedEvent& event : id.take_events()) {
    if (event.is(EventCode::kConnectRequest)) destroy(ids_.at(event.response.id));
  }
  addressing_.cancel(id);
  if (connection_of(id) != nullptr) device_of(id)->release(id);
  ports_.release(id);
  ids_.remove(id);
}

void Service::destroy_all(const EventQueue& queue) {
  ids_.for_each([&](Identifier& id) {
    if (id.queue == &queue) destroy(id);
  });
}

void Service::settle() {
  for (runtime::Runtime* runtime : runtimes_) devices_[runtime->device()].settle(runtime->now());
  for (runtime::Runtime* runtime : runtimes_) runtime->drive();
}

void Service::prepare_to_sleep() {
  for (runtime::Runtime* runtime : runtimes_) runtime->prepare_to_sleep();
}

}  // namespace verbena::nic::rdma_cm
