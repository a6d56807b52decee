// Requests on channels, or on the plain verbs that they are compared with.

#include "sim/input/traffic_kind.hpp"
#include "sim/workloads/channels/channel_load.hpp"

namespace verbena::sim {
namespace {

ChannelMix with_outstanding(ChannelMix mix, uint64_t bytes) {
  const uint64_t requests = std::max<uint64_t>(bytes / std::max(mix.size, 1U), 1);
  mix.channels = std::min<uint64_t>(mix.channels, requests);
  mix.depth = requests / mix.channels;
  return mix;
}

void read_channel_mix(Section& section, ChannelMix& mix) {
  section.count("channels", mix.channels, 1);
  section.size("size", mix.size);
  section.count("depth", mix.depth, 1);
  section.count("channel_priority", mix.share.priority, 0, channel::kPriorityLevels - 1);
  section.count("weight", mix.share.weight, 1, channel::kMaxWeight);
  if (section.has("outstanding") && section.has("depth"))
    section.complain("depth", "give either 'depth' or 'outstanding'");
  section.read("outstanding", mix, [&](std::string_view text) {
    return Section::parse_size_within(text, 1, 1U << 31).map([&](uint64_t bytes) {
      return with_outstanding(mix, bytes);
    });
  });
}

void read_channel_handler(Section section, HandlerSettings& handler) {
  section.count("cores", handler.cores, 1);
  section.duration("work", handler.work);
  section.size("cache", handler.memory.cache_bytes);
  section.count("ways", handler.memory.ways, 1);
  section.count("ddio_ways", handler.memory.ddio_ways, 1);
  section.duration("cache_latency", handler.memory.cache_latency);
  section.duration("memory_latency", handler.memory.memory_latency);
  section.rate("memory_bandwidth", handler.memory.memory_bandwidth);
  section.count("parallel_reads", handler.memory.parallel_reads, 1);
}

void read_channel_keys(Section& entry, const Loader& loader, ChannelLoad& load) {
  using enum Carriage;
  entry.host("server", load.server, loader.topology());
  entry.hosts("client_hosts", load.client_hosts, loader.topology());
  read_channel_mix(entry, load.mixes.front());
  for (Section& section : entry.sections("mix")) read_channel_mix(section, load.mixes.emplace_back());
  if (entry.has("handler")) read_channel_handler(entry.section("handler"), load.handler.emplace());
  entry.choice("carriage", load.carriage,
               {{"queue-pairs", kQueuePairs},
                {"channels", kChannels},
                {"credits", kCredits},
                {"reactive", kReactive},
                {"shared-ring", kSharedRing}});
  entry.size("segment", load.schedule.segment_bytes);
  entry.size("quota", load.schedule.quota_bytes);
  entry.size("window", load.window_bytes);
  entry.count("receive_buffers", load.receive_buffers);
  entry.size("budget", load.budget_bytes);
  entry.fraction("mark_miss_rate", load.mark_miss_rate);
  read_own_warm_up(entry, loader, load);
  entry.duration("duration", load.duration);
}

Traffic read_channel_load(Section& entry, const Loader& loader) {
  ChannelLoad load{.mixes = {{}}};
  entry.read_checked([&] { read_channel_keys(entry, loader, load); },
                     [&] { return validate(loader.topology(), load); });
  return make_traffic(load);
}

}  // namespace

std::vector<TrafficKind> channels_traffic() { return {{"channels", read_channel_load}}; }

}  // namespace verbena::sim
