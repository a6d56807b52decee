#pragma once

#include <map>
#include <span>
#include <string>
#include "core/wire/icrc.hpp"
#include "sim/fabric/port.hpp"
#include "sim/fabric/scheduler.hpp"

namespace verbena::sim {

/// Writes a link's frames as a pcap file, each at the time when it starts to leave.
class LinkTap {
 public:
  /// Marks the ports as tapped.
  LinkTap(const LinkCapture& capture, std::span<Port> ports, const Scheduler& scheduler);

  void record(const Port& port, Frame frame, Picoseconds start);
  void finish() { write_before(kEndOfTime); }

 private:
  void write_before(Picoseconds time);

  const LinkCapture& capture_;
  const Scheduler& scheduler_;
  wire::Icrc icrc_;
  /// Either end may run ahead of the other, so records wait here to be put in order.
  std::multimap<Picoseconds, std::string> waiting_;
};

}  // namespace verbena::sim
