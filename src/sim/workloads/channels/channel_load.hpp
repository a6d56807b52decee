#pragma once

#include <optional>
#include <vector>

#include "core/channel/credits.hpp"
#include "core/channel/scheduler.hpp"
#include "sim/host/memory_system.hpp"
#include "sim/model/traffic.hpp"

namespace verbena::sim {

/// Channels that behave alike. Each keeps `depth` requests outstanding.
struct ChannelMix {
  uint32_t channels = 1;
  uint32_t size = 1024;
  uint32_t depth = 1;
  channel::Share share;
};

/// What carries the requests, and what limits those that the server has not handled yet.
enum class Carriage : uint8_t {
  kQueuePairs,  ///< Plain verbs, with a queue pair for each channel.
  kChannels,    ///< The logic of libverbena, with one queue pair for each host. The rest add to it.
  kCredits,     ///< Cache-aware credits.
  kReactive,    ///< After hostCC: the server marks answers while it sees misses, and senders slow down.
  kSharedRing,  ///< After ShRing: a receive is posted again only when its request is handled.
};

/// The server's cores. Each takes one request at a time, in order of arrival, and reads all of it.
struct HandlerSettings {
  uint32_t cores = 2;
  Duration work{500};  ///< For each request, besides the reading.
  MemorySettings memory;
};

/// Clients that send requests on channels to one server, which answers each when it has handled it.
///
/// Metrics, over `duration` after `warm_up`: requests, goodput_gbps, latency_p50_us and latency_p99_us (from
/// the submission to the answer), each also for mix N as mixN_...; jain_index, over the channels' bytes;
/// queue_pairs; and with a handler, miss_rate and peak_unhandled_bytes.
struct ChannelLoad {
  NodeId server = 0;
  std::vector<NodeId> client_hosts;  ///< The channels are dealt to them in turn. Empty: all but the server.
  std::vector<ChannelMix> mixes;
  Carriage carriage = Carriage::kChannels;
  channel::ScheduleSettings schedule;
  uint32_t window_bytes = channel::CreditSettings{}.window;
  uint32_t receive_buffers = 128;          ///< In the server's shared receive queue.
  uint64_t budget_bytes = 0;               ///< With kCredits. 0: as libverbena would for the handler's cache.
  double mark_miss_rate = 0.05;            ///< With kReactive: the recent share of misses that marks answers.
  std::optional<HandlerSettings> handler;  ///< Nothing: a request is handled at once.
  Duration warm_up = std::chrono::milliseconds(1);
  Duration duration = std::chrono::milliseconds(1);
};

Result<> validate(const Topology& topology, const ChannelLoad& load);
Traffic make_traffic(const ChannelLoad& load);

}  // namespace verbena::sim
