#pragma once

#include <cstdint>
#include <memory>

#include "core/engine/congestion/config.hpp"
#include "core/engine/congestion/controller.hpp"

namespace verbena::engine::congestion {

/// What the driver knows of one connection.
struct Connection {
  Rate line_rate;
  uint64_t window_bytes = 0;  ///< At the line rate. 0 sets no limit.
  Duration base_round_trip{1};
  uint32_t mtu = 1024;
  uint32_t packet_overhead = 0;    ///< What a packet takes on the link besides its payload.
  bool whole_nanoseconds = false;  ///< Round each gap between packets down.
};

/// Null if the connection has neither an algorithm nor a window. `config` must outlive the controller.
std::unique_ptr<Controller> make_controller(const Config& config, const Connection& connection);

std::unique_ptr<Controller> make_dcqcn(const Config& config, const Connection& connection);
std::unique_ptr<Controller> make_dctcp(const Config& config, const Connection& connection);
std::unique_ptr<Controller> make_hpcc(const Config& config, const Connection& connection);
std::unique_ptr<Controller> make_timely(const Config& config, const Connection& connection);

}  // namespace verbena::engine::congestion
