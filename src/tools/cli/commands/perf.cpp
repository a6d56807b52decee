#include "tools/perf/perf.hpp"

#include <cstdio>

#include "core/base/units.hpp"
#include "os/descriptor.hpp"
#include "tools/cli/command.hpp"
#include "tools/cli/output_file.hpp"

namespace verbena::tools {
namespace {

Result<bool> parse_on_or_off(std::string_view text) {
  if (text != "on" && text != "off") return fail("'{}' is not on or off", text);
  return text == "on";
}

Result<uint64_t> parse_size_up_to_a_gibibyte(std::string_view text) {
  auto size = parse_size(text);
  if (size && (*size == 0 || *size > 1 << 30)) return fail("'{}' is not from 1 byte to 1 GiB", text);
  return size;
}

Result<Duration> parse_seconds(const std::string& text) {
  auto duration = parse_duration(text + "s");
  if (duration && *duration > Duration::zero() && *duration < std::chrono::days(365)) return duration;
  return fail("'{}' is not a number of seconds above 0, such as 3 or 0.5", text);
}

/// `run` gives its report as text and as JSON.
template <typename Run>
Result<int> run_and_report(const Arguments& arguments, Run run) {
  std::string path;
  if (const auto read = arguments.read("--json", path, checked_output_path); !read) return failure_of(read);
  const Result<std::pair<std::string, std::string>> texts = run();
  if (!texts) return failure_of(texts);
  fmt::print("{}", texts->first);
  if (path.empty()) return 0;
  return os::write_file(path, texts->second).map([] { return 0; });
}

Result<int> serve_perf(const Arguments& arguments) {
  perf::ServerOptions options{.address = arguments.get("--listen").value_or(""),
                              .read = arguments.flag("--read")};
  options.endpoint.credits = arguments.has("--cache");
  const auto read = first_failure({
      arguments.read("--port", options.port, count_within(0, UINT16_MAX)),
      arguments.read("--credits", options.endpoint.credits, parse_on_or_off),
      arguments.read("--cache", options.endpoint.cache_bytes, parse_size_up_to_a_gibibyte),
      arguments.read("--window", options.endpoint.receive_window_bytes, parse_size_up_to_a_gibibyte),
      arguments.read("--work", options.work, parse_duration),
  });
  if (!read) return failure_of(read);
  const auto announce = [](const std::string& line) {
    fmt::print("{}\n", line);
    std::fflush(stdout);
  };
  return run_and_report(arguments, [&] {
    return perf::serve(options, announce).map([](const perf::ServerReport& report) {
      return std::pair(to_text(report), to_json(report));
    });
  });
}

Result<> read_mixes(const Arguments& arguments, std::vector<perf::Mix>& mixes) {
  perf::Mix defaults;
  for (const std::string key : {"channels", "size", "depth"}) {
    const auto text = arguments.get("--" + key);
    const auto set = text ? perf::set_field(defaults, key, *text) : Result<>();
    if (!set) return fail("--{}: {}", key, set.error().message);
  }
  for (const std::string& text : arguments.all("--mix")) {
    const auto mix = perf::parse_mix(text, defaults);
    if (!mix) return fail("--mix: {}", mix.error().message);
    mixes.push_back(*mix);
  }
  if (mixes.empty()) mixes.push_back(defaults);
  return {};
}

Result<int> send_perf(const Arguments& arguments) {
  perf::SenderOptions options{.host = arguments.all("HOST").front(),
                              .plan = {.verify = arguments.flag("--verify") || arguments.flag("--corrupt")},
                              .copy = arguments.flag("--copy"),
                              .corrupt = arguments.flag("--corrupt")};
  // --depth is the only limit on what a channel has outstanding.
  options.endpoint.send_queue_bytes = SIZE_MAX;
  const auto read = first_failure({
      as_input(read_mixes(arguments, options.plan.mixes)),
      arguments.read("--port", options.port, count_within(0, UINT16_MAX)),
      arguments.read("--seconds", options.duration, parse_seconds),
      arguments.read("--threads", options.threads, count_within(1, 1024)),
      arguments.read("--mode", options.plan.mode, perf::parse_mode),
      arguments.read("--segment", options.endpoint.segment_bytes, parse_size_up_to_a_gibibyte),
      arguments.read("--quota", options.endpoint.quota_bytes, parse_size_up_to_a_gibibyte),
  });
  if (!read) return failure_of(read);
  return run_and_report(arguments, [&] {
    return perf::send(options).map([&](const perf::SenderReport& report) {
      return std::pair(to_text(options, report), to_json(options, report));
    });
  });
}

}  // namespace

Command perf_command() {
  const Option port{"--port", "PORT",
                    fmt::format("The server's rdma_cm port (default {})", perf::kDefaultPort)};
  const Option json{"--json", "FILE", "Also write the results as JSON"};
  const Command serve{
      .name = "serve",
      .summary = "Serve one client, and exit when it has finished",
      .options = {port,
                  {"--listen", "IP", "The local address (default: all)"},
                  {"--credits", "on|off",
                   "Keep unhandled data within the cache budget (default: on with --cache)"},
                  {"--cache", "BYTES", "The cache budget (default: from this machine's caches)"},
                  {"--window", "BYTES", "What one channel may have unhandled (default 4MiB)"},
                  {"--work", "TIME", "Spin this long on each message, in the one handler thread"},
                  {"--read", "", "Read every byte of each message"},
                  json},
      .run = serve_perf};
  const Command send{
      .name = "send",
      .summary = "Send messages to a server, and report rate, fairness and latency",
      .options =
          {{"HOST", "", "The server's name or address", true},
           port,
           {"--channels", "N", "How many channels (default 1)"},
           {"--size", "BYTES", "Of each message (default 1KiB)"},
           {"--depth", "N", "Messages that each channel keeps outstanding (default 1)"},
           {"--seconds", "S", "How long to send (default 3)"},
           {"--threads", "N", "Sending threads (default 1)"},
           {"--mix", "KEY=VALUE,...",
            "A set of channels, with the keys channels, size, depth, priority and weight; may be repeated",
            false, true},
           {"--mode", "channels|queue-pairs|locked", "channels (default), or a baseline on plain verbs"},
           {"--verify", "", "The server checks every byte, and a wrong one fails both"},
           {"--corrupt", "", "Verify, and send a wrong byte on purpose"},
           {"--copy", "", "Let the library copy each message, instead of sending from registered memory"},
           {"--segment", "BYTES",
            "The most that one channel posts in one turn (default: a quarter of the quota)"},
           {"--quota", "BYTES", "The most that is posted at a time (default: measured)"},
           json},
      .run = send_perf};
  return {.name = "perf",
          .summary = "Generate load on channels, on any verbs device",
          .subcommands = {serve, send},
          .details =
              "Without RDMA hardware:\n  verbena run -- verbena perf serve &\n"
              "  verbena run -- verbena perf send 127.0.0.1 --channels 1024 --size 4KiB --verify"};
}

}  // namespace verbena::tools
