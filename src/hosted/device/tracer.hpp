#pragma once

#include <cstring>
#include <unordered_map>

#include "hosted/device/records.hpp"
#include "sim/host/flow_tracer.hpp"

namespace verbena::hosted::device {

/// Samples the RC queue pairs of a process that are sending. Each sample leaves as the payload of a record.
class Tracer {
 public:
  explicit Tracer(Picoseconds interval = 0)
      : interval_(interval), next_sample_(interval != 0 ? 0 : kEndOfTime) {}

  /// Before the NIC changes. `line_rate` gives that of a path.
  template <typename LineRate>
  void catch_up(engine::Nic& nic, Picoseconds now, LineRate line_rate) {
    if (now < next_sample_) return;
    const Picoseconds time = now - now % interval_;
    next_sample_ = time + interval_;
    for (const engine::QueuePair* queue_pair : nic.queue_pairs()) {
      const wire::Qpn number = engine::Nic::number(*queue_pair);
      const uint64_t bytes = engine::Nic::counters(*queue_pair).bytes_sent;
      const bool has_sent = std::exchange(bytes_sent_[number], bytes) != bytes;
      if (!has_sent && engine::Nic::sends_outstanding(*queue_pair) == 0) continue;
      const wire::Path path = engine::Nic::query(*queue_pair).path;
      if (!path.destination.is_ipv4()) continue;
      const sim::FlowSample sample = sim::sample_flow(*queue_pair, line_rate(path), time);
      Record& record = prepare_departure({.time = time,
                                          .kind = Record::Kind::kSample,
                                          .packet = {.path = path,
                                                     .length = sizeof sample,
                                                     .payload = reinterpret_cast<const std::byte*>(&sample),
                                                     .source_qp = number}});
      std::memcpy(record.payload(), &sample, sizeof sample);
      kernel::exchange().adapter.departures.commit(record);
    }
  }

 private:
  Picoseconds interval_;
  Picoseconds next_sample_;
  std::unordered_map<wire::Qpn, uint64_t> bytes_sent_;  ///< At the last sample.
};

}  // namespace verbena::hosted::device
