#include "core/base/units.hpp"
#include "tools/perf/perf.hpp"

namespace verbena::tools::perf {
namespace {

double seconds_of(Duration duration) { return std::chrono::duration<double>(duration).count(); }

double gbps_of(uint64_t bytes, Duration duration) {
  return duration.count() == 0 ? 0 : static_cast<double>(bytes) * 8 / static_cast<double>(duration.count());
}

double busy_share(const ServerReport& report) {
  return report.elapsed.count() == 0 ? 0 : seconds_of(report.busy) / seconds_of(report.elapsed);
}

std::string json_fields(const Totals& totals, Duration duration) {
  const Histogram& latencies = totals.latencies;
  return fmt::format(
      R"("messages": {}, "bytes": {}, "messages_per_second": {:.1f}, "gbps": {:.4f}, "p50_us": {}, "p99_us": {})",
      latencies.count(), totals.bytes, static_cast<double>(latencies.count()) / seconds_of(duration),
      gbps_of(totals.bytes, duration), latencies.percentile_us(0.5), latencies.percentile_us(0.99));
}

std::string table_row(const std::string& label, const Totals& totals, Duration duration) {
  const Histogram& latencies = totals.latencies;
  return fmt::format("{:<44} {:>12.0f} {:>9.3f} {:>10.1f} {:>10.1f}\n", label,
                     static_cast<double>(latencies.count()) / seconds_of(duration),
                     gbps_of(totals.bytes, duration), latencies.percentile_us(0.5),
                     latencies.percentile_us(0.99));
}

}  // namespace

std::string to_text(const SenderOptions& options, const SenderReport& report) {
  std::string text = fmt::format("{:<44} {:>12} {:>9} {:>10} {:>10}\n", "channels", "messages/s", "Gb/s",
                                 "p50 us", "p99 us");
  for (size_t index = 0; index < report.mixes.size(); ++index) {
    const Mix& mix = options.plan.mixes[index];
    text += table_row(
        fmt::format("{} x {} B, priority {}, weight {}", mix.channels, mix.size, mix.priority, mix.weight),
        report.mixes[index], options.duration);
  }
  if (report.mixes.size() > 1) text += table_row("all", report.all, options.duration);
  return text + fmt::format("queue pairs: {}, Jain index: {:.3f}{}\n", report.queue_pairs, report.jain_index,
                            options.plan.verify ? ", every byte verified" : "");
}

std::string to_json(const SenderOptions& options, const SenderReport& report) {
  std::string mixes;
  for (size_t index = 0; index < report.mixes.size(); ++index) {
    const Mix& mix = options.plan.mixes[index];
    mixes += fmt::format(R"({}{{"channels": {}, "size": {}, "depth": {}, "priority": {}, "weight": {}, {}}})",
                         index == 0 ? "" : ",\n  ", mix.channels, mix.size, mix.depth, mix.priority,
                         mix.weight, json_fields(report.mixes[index], options.duration));
  }
  return fmt::format(
      R"({{"version": 1, "mode": "{}", "channels": {}, "threads": {}, "seconds": {}, "verified": {},
 {},
 "jain_index": {:.6f}, "queue_pairs": {}, "idle_channel_bytes": {:.0f},
 "mixes": [
  {}]}}
)",
      name(options.plan.mode), options.plan.channel_count(), options.threads, seconds_of(options.duration),
      options.plan.verify, json_fields(report.all, options.duration), report.jain_index, report.queue_pairs,
      report.idle_channel_bytes, mixes);
}

std::string to_text(const ServerReport& report) {
  std::string text = fmt::format("{} {} messages, {}; the handler was {:.0f}% busy",
                                 report.verified ? "verified" : "handled", report.messages,
                                 format_size(report.bytes), 100 * busy_share(report));
  if (report.peak_unhandled_bytes)
    text += "; at most " + format_size(*report.peak_unhandled_bytes) + " unhandled";
  return text + "\n";
}

std::string to_json(const ServerReport& report) {
  return fmt::format(
      R"({{"version": 1, "messages": {}, "bytes": {}, "seconds": {:.6f}, "verified": {}, "handler_busy": {:.4f}, )"
      R"("peak_unhandled_bytes": {}}})"
      "\n",
      report.messages, report.bytes, seconds_of(report.elapsed), report.verified, busy_share(report),
      report.peak_unhandled_bytes ? std::to_string(*report.peak_unhandled_bytes) : "null");
}

}  // namespace verbena::tools::perf
