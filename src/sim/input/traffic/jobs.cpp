// Collective operations and GOAL schedules.

#include "sim/input/goal.hpp"
#include "sim/input/traffic_kind.hpp"
#include "sim/workloads/jobs/collective.hpp"

namespace verbena::sim {
namespace {

/// Reorders hosts so that each group's members, which stand `stride` apart, are consecutive.
std::vector<NodeId> gather_groups(const std::vector<NodeId>& hosts, size_t group_size, size_t stride) {
  std::vector<NodeId> gathered;
  for (size_t block = 0; block < hosts.size(); block += group_size * stride) {
    for (size_t group = 0; group < stride; ++group) {
      for (size_t member = 0; member < group_size; ++member)
        gathered.push_back(hosts[block + group + member * stride]);
    }
  }
  return gathered;
}

void read_placement(Section& entry, const Loader& loader, Job& job) {
  job.hosts = loader.topology().hosts();
  entry.hosts("hosts", job.hosts, loader.topology());
  read_start_and_priority(entry, job);
}

/// Lays what is wrong with the job as a whole at `key`.
Traffic checked_job(Section& entry, const Loader& loader, const Job& job, std::string_view key) {
  if (!entry.ok()) return job;
  if (const auto valid = validate(loader.topology(), job); !valid) entry.complain(key, valid.error().message);
  return job;
}

Traffic read_call(Section& entry, const Loader& loader, CollectiveJob collective) {
  Job job;
  entry.require({"size"});
  entry.size("size", collective.call.bytes, 1, kMaxFlowBytes);
  entry.count("iterations", collective.iterations, 1, 1'000'000);
  entry.read("compute", collective.compute, [](std::string_view text) {
    return parse_duration(text).and_then([](Duration time) -> Result<Duration> {
      if (time > kMaxTime) return fail("it must be at most {}", format_duration(kMaxTime));
      return time;
    });
  });
  read_placement(entry, loader, job);

  size_t stride = 1;
  entry.count("stride", stride, 1, job.hosts.size());
  size_t group_size = job.hosts.size() / stride;
  entry.count("group_size", group_size, 2, job.hosts.size());
  if (!entry.ok()) return job;
  if (group_size == 0 || job.hosts.size() % (group_size * stride) != 0) {
    entry.complain(entry.has("group_size") ? "group_size" : "stride",
                   fmt::format("{} hosts do not divide into groups of {} with a stride of {}",
                               job.hosts.size(), group_size, stride));
    return job;
  }
  job.hosts = gather_groups(job.hosts, group_size, stride);
  collective.call.ranks = group_size;
  collective.groups = job.hosts.size() / group_size;

  auto schedule = make_schedule(collective);
  if (schedule) job.schedule = std::move(*schedule);
  if (!schedule) entry.complain(group_size < 2 ? "hosts" : "algorithm", schedule.error().message);
  return checked_job(entry, loader, job, "hosts");
}

Traffic read_collective_job(Section& entry, const Loader& loader) {
  using enum CollectiveCall::Operation;
  using enum CollectiveCall::Algorithm;
  CollectiveJob collective;
  CollectiveCall& call = collective.call;
  entry.choice("operation", call.operation,
               {{"all-reduce", kAllReduce},
                {"all-gather", kAllGather},
                {"reduce-scatter", kReduceScatter},
                {"all-to-all", kAllToAll},
                {"broadcast", kBroadcast}});
  if (call.operation == kAllToAll) call.algorithm = kDirect;
  entry.choice("algorithm", call.algorithm,
               {{"ring", kRing},
                {"tree", kTree},
                {"halving-doubling", kHalvingDoubling},
                {"direct", kDirect},
                {"multicast", kMulticast}});
  entry.size("chunk", call.chunk_bytes, 1, kMaxFlowBytes);
  return read_call(entry, loader, collective);
}

Traffic read_ring_all_reduce(Section& entry, const Loader& loader) {
  return read_call(entry, loader, {.metric_prefix = "all_reduce"});
}

Traffic read_goal(Section& entry, const Loader& loader) {
  Job job;
  entry.require({"file"});
  read_placement(entry, loader, job);
  loader.read_file(entry, "file", job.schedule, parse_goal);
  return checked_job(entry, loader, job, entry.has("hosts") ? "hosts" : "file");
}

}  // namespace

std::vector<TrafficKind> jobs_traffic() {
  return {
      {"collective", read_collective_job}, {"ring-all-reduce", read_ring_all_reduce}, {"goal", read_goal}};
}

}  // namespace verbena::sim
