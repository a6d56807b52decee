#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "core/base/ring.hpp"
#include "lib/verbs/cm.hpp"
#include "tools/perf/library_carrier.hpp"

namespace verbena::tools::perf {

/// The baselines, written as a careful user of plain verbs would: each message is one SEND with its channel
/// as immediate data, inline if it is small, and only every few are signalled. Receives are shared.
class VerbsCarrier final : public Carrier {
 public:
  struct Settings {
    std::span<std::byte> send_memory;
    uint32_t receive_bytes = 0;
    uint64_t outstanding = 1;  ///< Messages, over all queue pairs.
    uint32_t queue_pairs = 1;
    uint32_t stride = 1;  ///< It carries every `stride`th channel.
    bool locked = false;  ///< Several threads may use it.
  };

  /// `control` is looked at when there is nothing else to do.
  VerbsCarrier(const Settings& settings, LibraryCarrier& control);

  /// Adds the next queue pair.
  void connect(const std::string& host, uint16_t port);
  uint16_t listen(const std::string& address);
  /// Adds all queue pairs, in the order in which the client connects them.
  void accept();

  void send(uint32_t channel, std::span<const std::byte> bytes) override;
  std::optional<Arrival> next() override;
  void release(Arrival& arrival) override { post_receive(arrival.slot); }

 private:
  struct Outgoing {
    uint32_t channel = 0;
    std::span<const std::byte> bytes;
  };
  struct Link {
    lib::verbs::Identifier identifier;
    uint32_t room = 0;
    uint64_t posts = 0;
    Ring<Outgoing> waiting;
  };

  std::unique_lock<std::mutex> lock();
  void open_device(ibv_context* context);
  rdma_cm_id* add_link(lib::verbs::Identifier identifier);
  std::span<std::byte> receive_buffer(uint64_t slot) const;
  void post_receive(uint64_t slot);
  void post_waiting(size_t index);
  std::optional<Arrival> poll();

  Settings settings_;
  LibraryCarrier& control_;
  std::mutex mutex_;
  lib::verbs::EventChannel events_;
  lib::verbs::Identifier listener_;
  lib::verbs::Domain domain_;
  lib::verbs::Registration send_registration_;
  lib::verbs::Memory receive_memory_;
  lib::verbs::CompletionChannel notifications_;
  lib::verbs::CompletionQueue completions_;
  lib::verbs::SharedReceiveQueue receives_;
  std::vector<Link> links_;
  Ring<ibv_wc> arrived_;
  uint32_t send_capacity_ = 0;
  uint32_t max_inline_ = 0;
};

}  // namespace verbena::tools::perf
