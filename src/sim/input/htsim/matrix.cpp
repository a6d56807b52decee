// A .cm file: counts, then a line for each connection, trigger and failed link.

#include <algorithm>
#include <map>

#include "sim/input/columns.hpp"
#include "sim/input/htsim/htsim.hpp"
#include "sim/input/ns3/tables.hpp"
#include "sim/input/section.hpp"
#include "sim/workloads/jobs/stored_schedule.hpp"

namespace verbena::sim {
namespace {

using Words = std::vector<std::string_view>;

struct MatrixFlow {
  Flow flow;
  // Triggers, by their ids. 0 is none.
  uint64_t awaits = 0;
  uint64_t fires_when_sent = 0;
  uint64_t fires_when_received = 0;
};

struct Trigger {
  enum class Kind : uint8_t { kUndeclared, kOneShot, kMultiShot, kBarrier };

  Kind kind = Kind::kUndeclared;
  uint64_t count = 0;  ///< The activations that a barrier needs.
  uint64_t activations = 0;
  uint64_t targets = 0;
  NodeId first_target = 0;
  std::string where;  ///< Of its declaration, or else of its first use.
};

/// "key value key value ...", where the kinds of trigger stand alone.
Node keys_of_line(const Words& words, const std::string& where) {
  Node line{.where = where};
  for (size_t index = 1; index < words.size(); ++index) {
    const std::string key = lowered(words[index]);
    const bool alone =
        key == "oneshot" || key == "multishot" || key == "barrier" || index + 1 == words.size();
    line.children.push_back({Node::Kind::kValue, key, alone ? "" : std::string(words[++index]), where});
  }
  return line;
}

class MatrixReader {
 public:
  explicit MatrixReader(const Topology& topology) : topology_(topology), hosts_(topology.hosts()) {}

  Result<> read_line(const Row& row, const std::string& where) {
    const Words words = split(row.text, " \t\v\f,;\"");
    if (words.empty()) return {};
    const std::string first = lowered(words[0]);
    if (stated_.contains(first)) return read_count(first, words, where);
    const bool is_connection = first.find("->") != std::string::npos;
    if (!is_connection && first != "trigger" && first != "failure") {
      if (!has_begun_ && !starts_as_number(first)) return {};  // A title.
      return fail_at(
          where,
          fmt::format("'{}' is no connection (like 0->1 start 0 size 1000), trigger or failure", row.text));
    }
    has_begun_ = true;
    const Node line = keys_of_line(words, where);
    Reading reading;
    Section keys(line, "", reading);
    if (is_connection) read_connection(first, keys);
    if (first == "trigger") read_trigger(keys);
    if (first == "failure") read_failure(keys);
    return finish(line, reading);
  }

  Result<ConnectionMatrix> finish_matrix(const std::string& name, Warnings& warnings) && {
    const auto declared = std::ranges::count_if(
        triggers_, [](const auto& entry) { return entry.second.kind != Trigger::Kind::kUndeclared; });
    const std::pair<const char*, uint64_t> counts[] = {
        {"connections", flows_.size()}, {"triggers", declared}, {"failures", failures_.size()}};
    for (const auto& [noun, count] : counts) {
      if (const auto stated = stated_.at(noun); stated && *stated != count) {
        return fail_at(name, fmt::format("the file counts {} {}, and has {}", *stated, noun, count));
      }
    }
    if (flows_.empty()) return fail_at(name, "there are no connections, like 0->1 start 0 size 1000");
    for (const auto& [id, trigger] : triggers_) {
      if (const auto sound = check_trigger(trigger); !sound)
        return fail_at(trigger.where, fmt::format("trigger {} {}", id, sound.error().message));
    }
    if (std::ranges::any_of(
            flows_, [](const MatrixFlow& one) { return one.flow.start >= std::chrono::seconds(1); })) {
      warnings.push_back(message_at(
          name, "start times are taken as microseconds, as in uet-htsim; the older htsim has picoseconds"));
    }
    return ConnectionMatrix{triggers_.empty() ? flow_list() : job(), std::move(failures_)};
  }

 private:
  Result<> read_count(const std::string& noun, const Words& words, const std::string& where) {
    const auto count = parse_whole(words.size() > 1 ? words[1] : "", 0, kMaxFlows);
    if (!count) return fail_at(where, fmt::format("{}: {}", noun, count.error().message));
    stated_[noun] = *count;
    has_begun_ = true;
    return {};
  }

  /// htsim numbers only the hosts.
  Result<NodeId> parse_host(std::string_view text) const {
    const auto index = parse_whole(text, 0, hosts_.size() - 1);
    if (!index) return fail("'{}' is not one of the topology's hosts, 0 to {}", text, hosts_.size() - 1);
    return hosts_[*index];
  }

  Trigger* use_trigger(Section& keys, std::string_view key, uint64_t& id) {
    if (!keys.count(key, id, 1)) return nullptr;
    Trigger& trigger = triggers_[id];
    if (trigger.where.empty()) trigger.where = keys.where(key);
    return &trigger;
  }

  void read_connection(std::string_view ends, Section& keys) {
    const size_t arrow = ends.find("->");
    const auto source = parse_host(ends.substr(0, arrow));
    const auto destination = parse_host(ends.substr(arrow + 2));
    if (!source || !destination) return keys.complain("", (source ? destination : source).error().message);
    MatrixFlow& added = flows_.emplace_back(MatrixFlow{{*source, *destination}});
    if (keys.has("msg"))
      keys.complain("msg", "messages that reuse a connection (-conn_reuse) are not modelled");
    keys.require({"size"});
    keys.size("size", added.flow.bytes, 1, kMaxFlowBytes);
    if (keys.has("start") == keys.has("trigger")) keys.complain("", "give either a start or a trigger");
    keys.read("start", added.flow.start,
              [](std::string_view text) { return parse_time_in(text, std::chrono::microseconds(1)); });
    for (const char* without_effect : {"id", "prio"}) keys.find(without_effect);
    if (Trigger* trigger = use_trigger(keys, "trigger", added.awaits);
        trigger != nullptr && trigger->targets++ == 0)
      trigger->first_target = *source;
    if (Trigger* trigger = use_trigger(keys, "send_done_trigger", added.fires_when_sent))
      ++trigger->activations;
    if (Trigger* trigger = use_trigger(keys, "recv_done_trigger", added.fires_when_received))
      ++trigger->activations;
    if (const auto valid = check_flow(topology_, added.flow); !valid)
      keys.complain("", valid.error().message);
  }

  void read_trigger(Section& keys) {
    using Kind = Trigger::Kind;
    uint64_t id = 0;
    keys.require({"id"});
    Trigger* trigger = use_trigger(keys, "id", id);
    if (trigger == nullptr) return;
    trigger->where = keys.where("id");
    for (const auto& [word, kind] : {std::pair("oneshot", Kind::kOneShot),
                                     {"multishot", Kind::kMultiShot},
                                     {"barrier", Kind::kBarrier}}) {
      if (!keys.has(word)) continue;
      if (std::exchange(trigger->kind, kind) != Kind::kUndeclared)
        keys.complain("", fmt::format("trigger {} is given a kind twice", id));
    }
    if (trigger->kind == Kind::kUndeclared) keys.complain("", "a trigger is oneshot, multishot or barrier");
    keys.count("count", trigger->count);
  }

  /// The switches of each tier, from the hosts upward.
  std::vector<uint32_t> tiers() const {
    std::vector<uint32_t> tier(topology_.nodes.size(), UINT32_MAX);
    for (const NodeId host : hosts_) tier[host] = 0;
    for (uint32_t level = 0; level < 3; ++level) {
      for (const Link& link : topology_.links) {
        if (tier[link.a] == level) tier[link.b] = std::min(tier[link.b], level + 1);
        if (tier[link.b] == level) tier[link.a] = std::min(tier[link.a], level + 1);
      }
    }
    return tier;
  }

  /// For each aggregation switch, its links to the core.
  const std::vector<std::vector<LinkFailure>>& core_links() {
    if (core_links_) return *core_links_;
    const std::vector<uint32_t> tier = tiers();
    std::map<NodeId, std::vector<LinkFailure>> by_switch;
    for (const Link& link : topology_.links) {
      if (tier[link.a] == 2 && tier[link.b] == 3) by_switch[link.a].push_back({link.a, link.b});
      if (tier[link.b] == 2 && tier[link.a] == 3) by_switch[link.b].push_back({link.b, link.a});
    }
    core_links_.emplace();
    for (auto& entry : by_switch) core_links_->push_back(std::move(entry.second));
    return *core_links_;
  }

  void read_failure(Section& keys) {
    bool known = false;
    size_t node = 0;
    size_t link = 0;
    keys.require({"switch_type", "switch_id", "link_id"});
    keys.choice("switch_type", known, {{"AGG", true}});
    const auto& links = core_links();
    if (links.empty())
      return keys.complain("", "a failed link leads to the core, and this topology has none");
    keys.count("switch_id", node, 0, links.size() - 1);
    if (!keys.count("link_id", link, 0, links[node].size() - 1)) return;
    const LinkFailure& failure = failures_.emplace_back(links[node][link]);
    if (std::ranges::count(links[node], failure.b, &LinkFailure::b) > 1)
      keys.complain("link_id", "the failure of one link of a bundle is not modelled");
  }

  static Result<> check_trigger(const Trigger& trigger) {
    using Kind = Trigger::Kind;
    if (trigger.kind == Kind::kUndeclared) return fail("is never declared");
    if (trigger.targets == 0) return {};
    const uint64_t needed = trigger.kind == Kind::kBarrier   ? trigger.count
                            : trigger.kind == Kind::kOneShot ? 1
                                                             : trigger.targets;
    const bool fits =
        trigger.kind == Kind::kMultiShot ? trigger.activations >= needed : trigger.activations == needed;
    if (fits && needed > 0) return {};
    return fail("needs {} connections to activate it, and has {}", std::max<uint64_t>(needed, 1),
                trigger.activations);
  }

  Traffic flow_list() const {
    FlowList list;
    for (const MatrixFlow& one : flows_) list.flows.push_back(one.flow);
    return list;
  }

  Traffic job() const {
    using Kind = Operation::Kind;
    const auto rank = [&](NodeId host) {
      return static_cast<Rank>(std::ranges::lower_bound(hosts_, host) - hosts_.begin());
    };
    ScheduleBuilder graph;
    std::map<uint64_t, OperationId> joints;
    for (const auto& [id, trigger] : triggers_) {
      if (trigger.targets == 0) continue;
      joints[id] =
          graph.add({.kind = trigger.kind == Trigger::Kind::kMultiShot ? Kind::kRelease : Kind::kJoin,
                     .rank = rank(trigger.first_target)});
    }
    for (const auto& [flow, awaits, when_sent, when_received] : flows_) {
      const OperationId send = graph.add({.kind = Kind::kSend,
                                          .connection = Operation::kOwnConnection,
                                          .rank = rank(flow.source),
                                          .peer = rank(flow.destination),
                                          .bytes = flow.bytes,
                                          .earliest = flow.start});
      if (joints.contains(awaits)) graph.add_edge(joints[awaits], Milestone::kDone, send);
      if (joints.contains(when_sent)) graph.add_edge(send, Milestone::kDone, joints[when_sent]);
      if (joints.contains(when_received)) graph.add_edge(send, Milestone::kArrived, joints[when_received]);
    }
    return Job{.schedule = std::move(graph).finish(), .always_lists_flows = true};
  }

  const Topology& topology_;
  std::vector<NodeId> hosts_;
  std::map<std::string, std::optional<uint64_t>, std::less<>> stated_{
      {"nodes", {}}, {"connections", {}}, {"triggers", {}}, {"failures", {}}};
  bool has_begun_ = false;
  std::vector<MatrixFlow> flows_;
  std::map<uint64_t, Trigger> triggers_;
  std::vector<LinkFailure> failures_;
  std::optional<std::vector<std::vector<LinkFailure>>> core_links_;
};

}  // namespace

Result<ConnectionMatrix> parse_connection_matrix(const Text& text, const Topology& topology,
                                                 Warnings& warnings) {
  const auto plain = plain_text(text);
  if (!plain) return failure_of(plain);
  Rows rows(text.name, *plain);
  MatrixReader reader(topology);
  while (const auto row = rows.next()) {
    if (const auto read = reader.read_line(*row, rows.where()); !read) return failure_of(read);
  }
  return std::move(reader).finish_matrix(text.name, warnings);
}

}  // namespace verbena::sim
