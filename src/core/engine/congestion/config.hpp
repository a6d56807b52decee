#pragma once

#include <cstdint>

#include "core/base/rate.hpp"
#include "core/base/time.hpp"

// The settings of the congestion controls. The defaults suit 100 Gb/s links.
namespace verbena::engine::congestion {

enum class Algorithm : uint8_t { kNone, kDcqcn, kHpcc, kTimely, kDctcp };

struct DcqcnConfig {
  double gain = 1.0 / 256;  ///< g: the weight of the newest interval in alpha.
  Duration alpha_interval = std::chrono::microseconds(1);
  Duration decrease_interval = std::chrono::microseconds(4);
  Duration increase_interval = std::chrono::microseconds(300);
  uint32_t fast_recovery_steps = 1;
  Rate additive_increase = mbps(20);
  Rate hyper_increase = mbps(200);
  /// Every cut sets the target rate, not only the first one after an increase.
  bool clamp_target_rate = false;
};

struct HpccConfig {
  double target_utilisation = 0.95;  ///< Eta.
  Rate additive_increase = mbps(40);
  /// The round trips of additive increase before a multiplicative one.
  uint32_t max_stage = 0;
  bool fast_react = true;        ///< React to every acknowledgement, not once a round trip.
  bool rate_per_hop = false;     ///< Keep a rate for each hop, and send at the lowest.
  bool sample_feedback = false;  ///< Between round trips, ignore hops with an empty queue.
};

struct TimelyConfig {
  double gain = 0.875;  ///< Alpha: the weight of the newest difference of round trips.
  double beta = 0.8;
  Duration low_threshold = std::chrono::microseconds(50);
  Duration high_threshold = std::chrono::microseconds(500);
  Duration min_round_trip = std::chrono::microseconds(20);  ///< Scales the gradient.
  Rate additive_increase = mbps(100);
  Rate hyper_increase = mbps(500);
};

struct DctcpConfig {
  double gain = 1.0 / 16;
  Rate additive_increase = mbps(615);
};

struct Config {
  Algorithm algorithm = Algorithm::kDcqcn;
  Rate min_rate = mbps(1000);
  /// Whether packets are spaced at the current rate. If not, only the window holds a sender back.
  bool pace = true;
  /// Whether the window shrinks in proportion to the rate.
  bool scale_window = true;
  DcqcnConfig dcqcn;
  HpccConfig hpcc;
  TimelyConfig timely;
  DctcpConfig dctcp;
};

}  // namespace verbena::engine::congestion
