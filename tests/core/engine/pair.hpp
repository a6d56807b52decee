#pragma once

#include <gtest/gtest.h>

#include <algorithm>

#include "endpoint.hpp"

namespace verbena::engine {

using namespace std::chrono_literals;

inline constexpr Attributes kUsualAttributes{.min_rnr_timer = 2,
                                             .initiator_depth = 16,
                                             .responder_resources = 16,
                                             .access = kRemoteWrite | kRemoteRead | kRemoteAtomic,
                                             .mtu = 1000};

/// Two endpoints, 10 us apart. `a` makes the requests, and its memory starts with a pattern.
struct Pair {
  static constexpr uint32_t kBytes = 200'000;

  explicit Pair(const NicConfig& config_a = {}, const NicConfig& config_b = {},
                const QueuePairSpec& spec = {})
      : a(network.add_node(explaining(config_a)), kBytes, spec),
        b(network.add_node(explaining(config_b)), kBytes, spec) {
    for (size_t i = 0; i < kBytes; ++i) a.memory[i] = std::byte(1 + i % 251);
  }

  static NicConfig explaining(NicConfig config) {
    config.explain = config.report_touches = true;
    return config;
  }

  void connect(const Attributes& attributes_a = kUsualAttributes,
               const Attributes& attributes_b = kUsualAttributes) {
    a.connect(b, attributes_a, network.now());
    b.connect(a, attributes_b, network.now());
    network.run_for(200us);
  }

  /// From address 0 of `a` to `remote` of `b`.
  void post(Verb verb, uint32_t length, uint64_t remote = 0) {
    post({.verb = verb, .remote_address = remote, .remote_key = b.key}, a.segment(0, length));
  }
  void post(SendRequest request, const Segment& segment) {
    request.id = next_id++;
    request.flags |= kSignalled;
    request.segments = {&segment, 1};
    must(a.nic.post_send(*a.queue_pair, request, network.now()));
  }
  void post_receive(const Segment& segment) {
    must(b.nic.post_receive(*b.queue_pair, {segment.address, {&segment, 1}}, network.now()));
  }

  /// Runs until the queue has a completion, for at most two seconds.
  std::optional<Completion> await(CompletionQueue& queue) {
    for (const Time limit = network.now() + 2s; queue.empty() && network.step(limit);) {
    }
    return take(queue);
  }
  /// The name of the next completion's status.
  std::string_view status(CompletionQueue& queue) {
    const auto completion = await(queue);
    return completion ? status_name(completion->status) : "no completion";
  }

  bool arrived(uint32_t length) const { return std::equal(&a.memory[0], &a.memory[length], &b.memory[0]); }
  bool untouched() const { return std::count(b.memory.begin(), b.memory.end(), std::byte{0}) == kBytes; }

  support::Network network{1};
  Endpoint a;
  Endpoint b;
  uint64_t next_id = 0;
};

inline bool mentions(const support::Node& node, std::string_view text) {
  return node.explanations.find(text) != std::string::npos;
}

}  // namespace verbena::engine
