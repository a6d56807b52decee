#include "nic/runtime/options.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <initializer_list>
#include <utility>

#include "core/base/units.hpp"

namespace verbena::nic::runtime {
namespace {

using Text = std::string_view;

template <typename T, typename Parsed>
Result<> assign(T& target, const Result<Parsed>& parsed) {
  if (!parsed) return failure_of(parsed);
  target = static_cast<T>(*parsed);
  return {};
}

template <typename T>
Result<> choose(T& target, Text text, std::initializer_list<std::pair<Text, T>> choices) {
  std::string names;
  for (const auto& choice : choices) {
    if (choice.first == text) return assign(target, Result<T>(choice.second));
    names += fmt::format("{}{}", names.empty() ? "" : ", ", choice.first);
  }
  return fail("'{}' is not one of {}", text, names);
}

Result<> choose_congestion(Text text, Options& options) {
  std::string names;
  for (const engine::congestion::Algorithm& algorithm : engine::congestion::algorithms()) {
    if (algorithm.needs.known_path) {
      if (algorithm.name == text)
        return fail("{} needs what only a simulated fabric tells it; try swift", text);
    } else if (algorithm.name == text) {
      options.congestion.algorithm = text;
      options.link.ecn_capable = text != "none";
      return {};
    } else {
      names += fmt::format("{}{}", names.empty() ? "" : ", ", algorithm.name);
    }
  }
  return fail("'{}' is not one of {}", text, names);
}

Result<> choose_switch(bool& target, Text text) {
  return choose(target, text, {{"on", true}, {"off", false}, {"1", true}, {"0", false}});
}

template <typename T>
Result<T> within(Result<T> parsed, T least, T most, Text range) {
  if (parsed && (*parsed < least || *parsed > most)) return fail("it must be from {}", range);
  return parsed;
}

Result<wire::Address> parse_own_address(Text text) {
  auto address = wire::parse_address(text);
  if (address &&
      (address->is_multicast() || *address == wire::Address{} || *address == wire::Address::from_ipv4(0))) {
    return fail("{} is not the address of one interface; `ip address` lists them", text);
  }
  return address;
}

Result<Device> parse_device(Text text) {
  constexpr size_t kLongestName = 63;
  constexpr Text kNameLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-";
  const Text name = text.substr(0, text.find('='));
  if (name == text) return fail("'{}' does not have the form NAME=IP, such as nic0=127.0.1.1", text);
  if (name.empty() || name.size() > kLongestName || name.find_first_not_of(kNameLetters) != Text::npos) {
    return fail("'{}' is not a device's name, which has 1 to {} letters, digits, '_' and '-'", name,
                kLongestName);
  }
  return parse_own_address(text.substr(name.size() + 1)).map([&](const wire::Address& address) {
    return Device{std::string(name), address};
  });
}

Result<std::vector<Device>> parse_devices(Text text) {
  std::vector<Device> devices;
  for (const Text part : list_items(text, ',')) {
    const auto device = parse_device(part);
    if (!device) return failure_of(device);
    for (const Device& other : devices) {
      if (other.name == device->name) return fail("two devices are named {}", other.name);
      if (other.address == device->address) {
        return fail("{} and {} have the same address; each needs its own", other.name, device->name);
      }
    }
    if (devices.size() == kMaxDevices) return fail("a process can have at most {} devices", kMaxDevices);
    devices.push_back(*device);
  }
  return devices;
}

void fill_in(std::string& path, Text mark, const std::string& value) {
  if (const size_t place = path.find(mark); place != Text::npos) path.replace(place, mark.size(), value);
}

Result<std::vector<std::string>> parse_rules(Text text) {
  std::vector<std::string> rules;
  for (const Text rule : list_items(text, ',')) {
    if (std::ranges::count(kStrictRules, rule) == 0)
      return fail("'{}' is not one of {}", rule, fmt::join(kStrictRules, ", "));
    rules.emplace_back(rule);
  }
  return rules;
}

constexpr OptionSpec kOptions[] = {
    {"--link", "VERBENA_LINK", "auto|shm|udp",
     "auto (the default): shared memory to this user's processes in this network namespace, else RoCEv2",
     [](Text text, Options& options) {
       using enum link::Mode;
       return choose(options.link.mode, text, {{"auto", kAuto}, {"shm", kShm}, {"udp", kUdp}});
     }},
    {"--address", "VERBENA_ADDRESS", "IP",
     "Accept traffic from other hosts at this address, which becomes GID 0",
     [](Text text, Options& options) { return assign(options.link.address, parse_own_address(text)); }},
    {"--device", "VERBENA_DEVICE", "NAME=IP,...",
     "In place of verbena0, a device with this name and address; repeat it for several",
     [](Text text, Options& options) { return assign(options.devices, parse_devices(text)); }},
    {"--recovery", "VERBENA_RECOVERY", "selective|go-back-n|melo-paper|irn",
     "How lost packets are resent; selective by default, where the peer is Verbena",
     [](Text text, Options& options) {
       using enum engine::Recovery;
       return choose(
           options.nic.recovery.mode, text,
           {{"selective", kSelective}, {"go-back-n", kGoBackN}, {"melo-paper", kMeloPaper}, {"irn", kIrn}});
     }},
    {"--congestion", "VERBENA_CONGESTION", "NAME",
     "The congestion control of connections over UDP: swift (the default), dcqcn, dctcp, timely or none",
     choose_congestion},
    {"--recovery-pool", "VERBENA_RECOVERY_POOL", "BITS",
     "The size of each bitmap pool of selective recovery, one bit a packet (131072)",
     [](Text text, Options& options) {
       return assign(options.nic.recovery.pool_bits, parse_count(text, 8, 1 << 18));
     }},
    {"--stateless", "VERBENA_STATELESS", "off|on|auto",
     "This end keeps no connection state in the NIC; auto: once the context cache is full (off)",
     [](Text text, Options& options) {
       using enum engine::StatelessMode;
       return choose(options.nic.stateless, text, {{"off", kOff}, {"on", kOn}, {"auto", kAuto}});
     }},
    {"--context-cache", "VERBENA_CONTEXT_CACHE", "N",
     "How many connections keep their state before --stateless auto sets in (300)",
     [](Text text, Options& options) {
       return assign(options.nic.context_cache, parse_count(text, 0, 1 << 16));
     }},
    {"--loss", "VERBENA_LOSS", "1%", "Lose this share of the packets that this process sends",
     [](Text text, Options& options) { return assign(options.link.faults.loss, parse_fraction(text)); }},
    {"--reorder", "VERBENA_REORDER", "1%", "Let up to three later packets overtake this share of them",
     [](Text text, Options& options) { return assign(options.link.faults.reorder, parse_fraction(text)); }},
    {"--duplicate", "VERBENA_DUPLICATE", "1%", "Send this share of them twice",
     [](Text text, Options& options) { return assign(options.link.faults.duplicate, parse_fraction(text)); }},
    {"--delay", "VERBENA_DELAY", "500us", "Hold each of them for this long",
     [](Text text, Options& options) {
       return assign(options.link.faults.delay,
                     within<Duration>(parse_duration(text), {}, std::chrono::seconds(10), "0 to 10s"));
     }},
    {"--rate", "VERBENA_RATE", "2Gbps", "Send no faster than this, counting Ethernet framing",
     [](Text text, Options& options) {
       return assign(options.link.faults.rate,
                     within(parse_rate(text), Rate{10'000}, gbps(10'000), "10Kbps to 10000Gbps"));
     }},
    {"--seed", "VERBENA_SEED", "N",
     "Picks the packets that the faults hit, and the delays of --timing adverse (1)",
     [](Text text, Options& options) { return assign(options.link.faults.seed, parse_count(text)); }},
    {"--pcap", "VERBENA_PCAP", "FILE", "Capture every packet sent and received, on either link",
     [](Text text, Options& options) { return assign(options.link.capture_path, Result<Text>(text)); }},
    {"--counters", "VERBENA_COUNTERS", "FILE",
     "Add up the counters of the job's processes, as a flat JSON object",
     [](Text text, Options& options) { return assign(options.counters_path, Result<Text>(text)); }},
    {"--explain", "VERBENA_EXPLAIN", "",
     "Print the cause of each refused call and failed completion, and leaked objects at exit",
     [](Text text, Options& options) { return choose_switch(options.nic.explain, text); }},
    {"--strict", "VERBENA_STRICT", "",
     "End the program with a report when it relies on what hardware does not give",
     [](Text text, Options& options) { return choose_switch(options.strict, text); }},
    {"--strict-allow", "VERBENA_STRICT_ALLOW", "RULE,...", "Exempt these rules of --strict",
     [](Text text, Options& options) { return assign(options.exempt_rules, parse_rules(text)); }},
    {"--timing", "VERBENA_TIMING", "normal|adverse",
     "adverse: read buffers late, place bytes out of order, reorder queue pairs, delay completions (normal)",
     [](Text text, Options& options) {
       return choose(options.adverse_timing, text, {{"normal", false}, {"adverse", true}});
     }},
    {"--fault", "VERBENA_FAULT", "CUE,...",
     "Fail on cue: request:N[:STATUS], qp-error:N|TIME, port-down:N|TIME[:DURATION], registration:N, "
     "connection:N",
     [](Text text, Options& options) { return assign(options.planned_faults, parse_planned_faults(text)); }},
    {"--part-id", "VERBENA_PART_ID", "N",
     "Report this vendor_part_id; perftest uses inline data and ibv_wr_* only on ids such as 4119 (1)",
     [](Text text, Options& options) { return assign(options.part_id, parse_count(text, 0, UINT32_MAX)); }},
    {"--socket-buffer", "VERBENA_SOCKET_BUFFER", "SIZE", "The most to ask for a UDP socket's buffers (4MiB)",
     [](Text text, Options& options) {
       return assign(options.link.socket_buffer,
                     within<uint64_t>(parse_size(text), 64 << 10, 512 << 20, "64KiB to 512MiB"));
     }},
    {"--offload", "VERBENA_OFFLOAD", "on|off", "Use UDP segmentation and receive offload, GSO and GRO (on)",
     [](Text text, Options& options) { return choose_switch(options.link.offload, text); }},
};

}  // namespace

std::vector<Text> list_items(Text text, char separator) {
  std::vector<Text> items;
  for (size_t end = 0; (end = text.find(separator)) != Text::npos; text.remove_prefix(end + 1)) {
    items.push_back(text.substr(0, end));
  }
  items.push_back(text);
  return items;
}

std::span<const OptionSpec> option_table() { return kOptions; }

Result<Options> options_from_environment() {
  Options options;
  for (const OptionSpec& option : kOptions) {
    const char* text = std::getenv(std::string(option.variable).c_str());
    if (text == nullptr || *text == '\0') continue;
    const auto parsed = option.parse(text, options);
    if (!parsed) return refuse(EINVAL, "{}: {}", option.variable, parsed.error().message);
  }
  if (!options.devices.empty() && options.link.address) {
    return refuse(EINVAL, "--device gives each device its address, so leave out --address (VERBENA_ADDRESS)");
  }
  return options;
}

std::vector<Options> options_by_device(const Options& options) {
  std::vector<Options> all(std::max<size_t>(options.devices.size(), 1), options);
  for (size_t index = 0; index < all.size(); ++index) {
    Options& own = all[index];
    if (!options.devices.empty()) {
      own.device_name = options.devices[index].name;
      own.link.address = options.devices[index].address;
    }
    own.link.faults.seed += index;
    for (std::string* path : {&own.counters_path, &own.link.capture_path}) {
      fill_in(*path, "%p", std::to_string(getpid()));
      fill_in(*path, "%d", own.device_name);
    }
  }
  return all;
}

}  // namespace verbena::nic::runtime
