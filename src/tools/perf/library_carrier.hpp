#pragma once

#include <string>
#include <vector>

#include "tools/perf/carrier.hpp"

namespace verbena::tools::perf {

/// The channels of one libverbena connection. The first of them is the control channel.
class LibraryCarrier final : public Carrier {
 public:
  LibraryCarrier(Endpoint& endpoint, Channel control);

  const Channel& control() const { return control_; }
  size_t channel_count() const { return channels_.size(); }
  /// Numbers the channel. next() does so for those that the peer opens.
  void add(const Channel& channel);
  /// Larger messages are sent from this memory with no copy.
  void use_memory(std::span<std::byte> memory) { region_ = endpoint_.register_memory(memory); }
  /// Waits for a message on the control channel, when no other can come.
  std::string await_control();
  std::optional<Arrival> next(Timeout timeout);

  void send(uint32_t channel, std::span<const std::byte> bytes) override;
  std::optional<Arrival> next() override { return next(std::chrono::milliseconds(10)); }
  void release(Arrival& arrival) override { arrival.message = {}; }

 private:
  Endpoint& endpoint_;
  Channel control_;
  std::vector<Channel> channels_;
  std::optional<Region> region_;
};

}  // namespace verbena::tools::perf
