#pragma once

#include <functional>
#include <map>
#include <vector>

#include "core/cm/manager.hpp"

namespace verbena::cm {

struct Side {
  wire::Address address;
  Manager manager;
  std::vector<Event> events;
  std::function<void(const Event&)> react = [](const Event&) {};

  std::vector<EventType> types() const {
    std::vector<EventType> all;
    for (const Event& event : events) all.push_back(event.type);
    return all;
  }
};

/// A client and a server in virtual time. Every message passes through its wire encoding.
struct TwoManagers {
  static constexpr Duration kOneWay = std::chrono::microseconds(50);

  Side client{wire::Address::from_ipv4(0x0a000001), Manager({.process = 1, .guid = 11, .seed = 1})};
  Side server{wire::Address::from_ipv4(0x0a000002), Manager({.process = 2, .guid = 22, .seed = 2})};
  Time now{};
  /// The delay of each copy of a message: none for a loss, two for a duplicate.
  std::function<std::vector<Duration>(const Message&)> fate = [](const Message&) {
    return std::vector{kOneWay};
  };
  std::vector<Message> sent;

  wire::Path forward() const { return {client.address, server.address}; }

  void run_for(Duration duration) {
    const Time end = now + duration;
    for (;;) {
      drain(client);
      drain(server);
      const Time arrival = in_flight_.empty() ? kNever : in_flight_.begin()->first;
      now = std::min({arrival, client.manager.next_deadline(), server.manager.next_deadline(), end});
      if (now == end) return;
      if (now == arrival) deliver_first();
      client.manager.handle_timers(now);
      server.manager.handle_timers(now);
    }
  }

 private:
  void drain(Side& side) {
    while (const auto event = side.manager.poll_event()) {
      side.events.push_back(*event);
      side.react(*event);
    }
    while (const auto transmission = side.manager.poll_transmission()) {
      sent.push_back(transmission->message);
      for (const Duration delay : fate(transmission->message)) in_flight_.emplace(now + delay, *transmission);
    }
  }
  void deliver_first() {
    const Transmission arrived = in_flight_.extract(in_flight_.begin()).mapped();
    Side& receiver = arrived.path.destination == client.address ? client : server;
    receiver.manager.handle_message(arrived.path, decode(encode(arrived.message)).value(), now);
  }

  std::multimap<Time, Transmission> in_flight_;
};

}  // namespace verbena::cm
