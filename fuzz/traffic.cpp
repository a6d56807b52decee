#include "traffic.hpp"

#include <set>

#include "core/engine/completion_queue.hpp"
#include "support/network.hpp"

namespace verbena::fuzz {
namespace {

using namespace engine;

constexpr uint32_t kMtu = 256;
constexpr uint32_t kRegionBytes = 4096;
constexpr uint32_t kQueueKey = 0x11;
constexpr uint32_t kEveryAccess = kLocalWrite | kRemoteWrite | kRemoteRead | kRemoteAtomic;
constexpr std::array kTypes{QueuePairType::kRc, QueuePairType::kUc, QueuePairType::kUd};
constexpr std::array kVerbs{Verb::kWrite,         Verb::kWriteImmediate, Verb::kSend,
                            Verb::kSendImmediate, Verb::kRead,           Verb::kCompareSwap,
                            Verb::kFetchAdd,      Verb::kSendInvalidate, Verb::kAtomicWrite};
constexpr int kStepsAtATime = 64;

NicConfig choose_config(Input& input) {
  return {.mtu = kMtu,
          .recovery = {.mode = Recovery((input.below(3) + 1) % 3), .pool_bits = 1024, .hold_bytes = 8192},
          .stateless = StatelessMode(input.below(2)),
          .recent_packets = 256,
          .linger = std::chrono::milliseconds(1),
          .explain = true};
}

/// Each region is a heap block of its own, so the sanitizer sees any access beyond it.
struct Party {
  Party(support::Network& network, Input& input) : node(network.add_node(choose_config(input))) {
    key = add_region(open, {}, kEveryAccess);
    add_region(read_only, {}, kRemoteRead);
    add_region(foreign, Domain{1}, kEveryAccess);
    for (size_t index = 0; index < kTypes.size(); ++index) {
      const QueuePairSpec spec{.type = kTypes[index],
                               .send_completions = &completions,
                               .receive_completions = &completions,
                               .send_capacity = 16,
                               .receive_capacity = 16,
                               .signal_all = true};
      queue_pairs[index] = node.nic.create_queue_pair(spec).value();
    }
  }

  Key add_region(std::vector<std::byte>& bytes, Domain domain, uint32_t access) {
    return node.nic
        .register_region({domain, access, 0, bytes.size(), reinterpret_cast<uintptr_t>(bytes.data())})
        .value();
  }

  void connect(const Party& peer, Psn first_psn, Time now) {
    for (size_t index = 0; index < kTypes.size(); ++index) {
      const Attributes attributes{.timeout = 6,
                                  .min_rnr_timer = 1,
                                  .initiator_depth = 4,
                                  .responder_resources = 4,
                                  .access = kEveryAccess,
                                  .queue_key = kQueueKey,
                                  .mtu = kMtu,
                                  .destination_qp = Nic::number(*peer.queue_pairs[index]),
                                  .receive_psn = first_psn,
                                  .send_psn = first_psn,
                                  .path = {node.address, peer.node.address}};
      require(node.nic.connect(*queue_pairs[index], attributes, now).has_value(), "a queue pair connects");
    }
  }

  void post(Input& input, const Party& peer, Time now) {
    QueuePair& queue_pair = *queue_pairs[input.below(5) % kTypes.size()];
    const Verb verb = input.one_of(kVerbs);
    const bool atomic = verb == Verb::kCompareSwap || verb == Verb::kFetchAdd || verb == Verb::kAtomicWrite;
    const Segment segment{0, atomic ? 8 : static_cast<uint32_t>(input.below(128) * (input.flag() ? 31 : 1)),
                          key};
    const DatagramTarget target{
        {node.address, peer.node.address}, Nic::number(*peer.queue_pairs.back()), kQueueKey};
    const uint64_t id = ++posts;
    const Result<> posted = input.flag() ? node.nic.post_receive(queue_pair, {id, {&segment, 1}}, now)
                                         : node.nic.post_send(queue_pair,
                                                              {.id = id,
                                                               .verb = verb,
                                                               .segments = {&segment, 1},
                                                               .remote_key = peer.key,
                                                               .operand = id,
                                                               .datagram = &target},
                                                              now);
    if (posted) outstanding.insert(id);
  }

  void check() {
    for (; !completions.empty(); completions.pop()) {
      require(outstanding.erase(completions.front().id) == 1, "a request completes once");
    }
  }

  void finish(Time now) {
    for (QueuePair* queue_pair : queue_pairs) node.nic.fail_queue_pair(*queue_pair, now);
    check();
    require(outstanding.empty(), "the error state completes every request");
    for (QueuePair* queue_pair : queue_pairs) node.nic.destroy_queue_pair(*queue_pair, now);
    const std::vector<std::byte> untouched(kRegionBytes);
    require(read_only == untouched && foreign == untouched, "protected memory stays as it is");
  }

  support::Node& node;
  std::vector<std::byte> open = std::vector(kRegionBytes, std::byte{0xaa});
  std::vector<std::byte> read_only{kRegionBytes};
  std::vector<std::byte> foreign{kRegionBytes};
  Key key{};
  CompletionQueue completions{1024};
  std::array<QueuePair*, kTypes.size()> queue_pairs{};
  std::set<uint64_t> outstanding;
  uint64_t posts = 0;
};

}  // namespace

void run_traffic(Input& input, const Damage& damage, uint32_t max_burst) {
  support::Network network(1);
  network.max_burst = max_burst;
  std::array<Party, 2> parties{Party(network, input), Party(network, input)};
  const Psn first_psn = Psn(0) - input.below(64);
  for (const int side : {0, 1}) parties[side].connect(parties[1 - side], first_psn, network.now());
  network.faults = {.duplicate = input.flag() ? 0.1 : 0, .reorder = input.flag() ? 0.2 : 0};
  network.filter = [&](wire::Packet& packet) {
    const uint64_t fate = input.below(8);
    return fate < 5 || (fate < 7 && damage(packet));
  };
  while (!input.empty()) {
    const uint64_t choice = input.below(3);
    if (choice < 2) parties[choice].post(input, parties[1 - choice], network.now());
    for (int step = 0; choice == 2 && step < kStepsAtATime && network.step(); ++step) {
    }
    for (Party& party : parties) party.check();
  }
  for (Party& party : parties) party.finish(network.now());
}

}  // namespace verbena::fuzz
