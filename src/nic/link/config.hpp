#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "core/base/rate.hpp"
#include "core/base/time.hpp"
#include "core/wire/address.hpp"

namespace verbena::nic::link {

enum class Mode : uint8_t { kAuto, kShm, kUdp };

/// What happens to each packet that this process sends.
struct Faults {
  double loss = 0;
  double reorder = 0;
  double duplicate = 0;
  Duration delay{0};
  Rate rate;  ///< 0 sets no limit.
  uint64_t seed = 1;

  bool any() const {
    return loss > 0 || reorder > 0 || duplicate > 0 || delay.count() > 0 || rate.bits_per_second > 0;
  }
};

struct Config {
  Mode mode = Mode::kAuto;
  std::optional<wire::Address> address;
  Faults faults;
  std::string capture_path;
  /// The most to ask of the kernel for a UDP socket's buffers.
  uint64_t socket_buffer = 4 << 20;
  bool offload = true;      ///< Use GSO and GRO where the kernel has them.
  bool ecn_capable = true;  ///< RC packets say that their sender slows down if they are marked.
};

}  // namespace verbena::nic::link
