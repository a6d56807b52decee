#pragma once

#include <functional>
#include <string>
#include <vector>
#include <verbena/channels.hpp>

#include "core/base/statistics.hpp"
#include "tools/perf/plan.hpp"

// The load generator. Each channel keeps some messages outstanding, and the server answers each with an empty
// one when it has handled it.
namespace verbena::tools::perf {

inline constexpr uint16_t kDefaultPort = 18520;

struct SenderOptions {
  std::string host;
  uint16_t port = kDefaultPort;
  Plan plan;
  Duration duration = std::chrono::seconds(3);
  uint32_t threads = 1;
  bool copy = false;     ///< Large messages too are copied by the library.
  bool corrupt = false;  ///< One byte of the first message is wrong.
  EndpointOptions endpoint;
};

/// Of messages that were answered within the duration. A latency lasts from the send to the answer.
struct Totals {
  uint64_t bytes = 0;
  Histogram latencies;
};

struct SenderReport {
  Totals all;
  std::vector<Totals> mixes;
  double jain_index = 0;
  uint64_t queue_pairs = 0;
  double idle_channel_bytes = 0;  ///< What the heap grew by for each channel that was opened.
};

struct ServerOptions {
  std::string address;
  uint16_t port = kDefaultPort;
  Duration work{0};
  bool read = false;  ///< The handler reads every byte, also without verification.
  EndpointOptions endpoint;
};

struct ServerReport {
  uint64_t messages = 0;
  uint64_t bytes = 0;
  bool verified = false;
  Duration elapsed{0};                           ///< From the first message to the last.
  Duration busy{0};                              ///< Of that: in the handler.
  std::optional<uint64_t> peak_unhandled_bytes;  ///< Only libverbena knows it.
};

Result<SenderReport> send(const SenderOptions& options);
/// Serves one client. `announce` gets a line when it listens, and one when the client has come.
Result<ServerReport> serve(const ServerOptions& options,
                           const std::function<void(const std::string&)>& announce);

std::string to_text(const SenderOptions& options, const SenderReport& report);
std::string to_json(const SenderOptions& options, const SenderReport& report);
std::string to_text(const ServerReport& report);
std::string to_json(const ServerReport& report);

}  // namespace verbena::tools::perf
