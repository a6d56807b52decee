#include "core/engine/host.hpp"

#include <cstring>
#include <utility>

#include "core/engine/congestion/controller.hpp"

namespace verbena::engine {

std::unique_ptr<congestion::Controller> Host::make_controller(Qpn /*local*/,
                                                              const Attributes& /*attributes*/) {
  return nullptr;
}

std::unique_ptr<congestion::Receiver> Host::make_receiver(Qpn /*local*/, const Attributes& /*attributes*/) {
  return nullptr;
}

bool Host::copy(void* to, const void* from, size_t bytes) {
  std::memmove(to, from, bytes);
  return true;
}

std::optional<uint64_t> Host::fetch_add(uint64_t* target, uint64_t addend) {
  return std::exchange(*target, *target + addend);
}

std::optional<uint64_t> Host::compare_swap(uint64_t* target, uint64_t expected, uint64_t desired) {
  return std::exchange(*target, *target == expected ? desired : *target);
}

}  // namespace verbena::engine
