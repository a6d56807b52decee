#pragma once

#include <map>
#include <vector>

#include "core/multicast/switch.hpp"
#include "nic/link/addresses.hpp"
#include "os/poller.hpp"

namespace verbena::tools {

struct ControlListener {
  static Result<ControlListener> open(const nic::link::Gid& gid, uint16_t port);

  os::Descriptor socket;
  wire::Address address;
  uint16_t port = 0;
};

/// The TCP end of a live switch: it takes connections, and carries bytes between them and the Switch.
class ControlServer final : os::Watcher {
 public:
  explicit ControlServer(multicast::Switch& device) : device_(device) {}

  Result<> start(ControlListener listener);
  /// Readable when serve() has work.
  int descriptor() const { return poller_.descriptor(); }
  void serve() { poller_.dispatch(); }
  /// Closes the connections that are finished. Call it before each sleep.
  void tidy(Time now);
  Time next_deadline() const { return listen_again_at_; }

  /// Never waits. A client that has left a socket buffer's worth unread is cut off.
  void send(multicast::ClientId client, std::span<const std::byte> bytes);
  void disconnect(multicast::ClientId client) { finished_.push_back(client); }

 private:
  struct Line final : os::Watcher {
    Line(multicast::Switch& owner, multicast::ClientId client, os::Descriptor connected)
        : device(owner), id(client), socket(std::move(connected)) {}
    void handle_input() override;

    multicast::Switch& device;
    multicast::ClientId id;
    os::Descriptor socket;
  };

  void handle_input() override;

  multicast::Switch& device_;
  os::Poller poller_;
  os::Descriptor listener_;
  wire::Address address_;
  std::map<multicast::ClientId, Line> lines_;
  std::vector<multicast::ClientId> finished_;
  uint32_t accepted_ = 0;
  Time listen_again_at_ = kNever;
};

}  // namespace verbena::tools
