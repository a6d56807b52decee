#include <nlohmann/json.hpp>

#include "core/base/units.hpp"
#include "tools/perf/perf.hpp"

namespace verbena::tools::perf {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kReportVersion = 1;

double seconds_of(Duration duration) { return std::chrono::duration<double>(duration).count(); }

double gbps_of(uint64_t bytes, Duration duration) {
  return duration.count() == 0 ? 0 : static_cast<double>(bytes) * 8 / static_cast<double>(duration.count());
}

double busy_share(const ServerReport& report) {
  return report.elapsed.count() == 0 ? 0 : seconds_of(report.busy) / seconds_of(report.elapsed);
}

Json with_totals(Json json, const Totals& totals, Duration duration) {
  const Histogram& latencies = totals.latencies;
  json.update({{"messages", latencies.count()},
               {"bytes", totals.bytes},
               {"messages_per_second", static_cast<double>(latencies.count()) / seconds_of(duration)},
               {"gbps", gbps_of(totals.bytes, duration)},
               {"p50_us", latencies.percentile_us(0.5)},
               {"p99_us", latencies.percentile_us(0.99)}});
  return json;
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
  Json json = with_totals({{"version", kReportVersion},
                           {"mode", name(options.plan.mode)},
                           {"channels", options.plan.channel_count()},
                           {"threads", options.threads},
                           {"seconds", seconds_of(options.duration)},
                           {"verified", options.plan.verify},
                           {"jain_index", report.jain_index},
                           {"queue_pairs", report.queue_pairs},
                           {"idle_channel_bytes", std::llround(report.idle_channel_bytes)}},
                          report.all, options.duration);
  for (size_t index = 0; index < report.mixes.size(); ++index) {
    const Mix& mix = options.plan.mixes[index];
    json["mixes"].push_back(with_totals({{"channels", mix.channels},
                                         {"size", mix.size},
                                         {"depth", mix.depth},
                                         {"priority", mix.priority},
                                         {"weight", mix.weight}},
                                        report.mixes[index], options.duration));
  }
  return json.dump(2) + "\n";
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
  const Json json{
      {"version", kReportVersion},
      {"messages", report.messages},
      {"bytes", report.bytes},
      {"seconds", seconds_of(report.elapsed)},
      {"verified", report.verified},
      {"handler_busy", busy_share(report)},
      {"peak_unhandled_bytes", report.peak_unhandled_bytes ? Json(*report.peak_unhandled_bytes) : Json()}};
  return json.dump(2) + "\n";
}

}  // namespace verbena::tools::perf
