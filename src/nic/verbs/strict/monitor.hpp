#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <span>
#include <string_view>
#include <utility>

#include "nic/verbs/object.hpp"
#include "nic/verbs/strict/ledger.hpp"

// --strict: ends a program that relies on what hardware does not give.
namespace verbena::nic::verbs {
struct Registration;
}

namespace verbena::nic::verbs::strict {

class Rule;

/// Keeps the ledgers, and tells the rules what the program does. Call it with the lock held.
class Monitor {
 public:
  explicit Monitor(std::span<const std::string> exempt_rules);
  Monitor(const Monitor&) = delete;
  Monitor& operator=(const Monitor&) = delete;
  ~Monitor();

  void check_registration(const Registration& wanted);
  void handle_registered(Region& region);
  void check_deregistration(const Region& region);
  void handle_deregistered(const Region& region);
  void check_release(std::string_view call, os::AddressRange bytes);
  void check_refusal(const Region& region, os::AddressRange bytes, bool by_peer);

  void check_room(QueuePair& queue_pair, size_t count);
  /// Gives what handle_posted() takes, if the NIC accepts the request.
  Send check_send(QueuePair& queue_pair, const engine::SendRequest& request);
  void handle_posted(QueuePair& queue_pair, Send send);
  /// `owner` is a queue pair or a shared queue, and has accepted it.
  void handle_posted(const Object& owner, const engine::ReceiveQueue& queue,
                     const engine::ReceiveRequest& request);
  void handle_polled(const Runtime& runtime, const engine::Completion& completion);
  void handle_overrun(const Object& completion_queue);
  void handle_modified(QueuePair& queue_pair);
  /// It is being destroyed.
  void forget(const Object& object);

  // For the rules.

  template <typename Visit>
  void for_each_ledger(Visit visit) {
    for (auto& entry : ledgers_) visit(entry.second);
  }
  const Region* find_region(const Runtime& runtime, engine::Key key) const;

 private:
  /// A key or a queue pair's number, on one device.
  using Name = std::pair<const Runtime*, uint32_t>;

  Ledger& ledger_of(QueuePair& queue_pair);
  std::shared_ptr<Receives>& receives_of(const Object& owner, const engine::ReceiveQueue& queue);
  Posted make_posted(const Runtime& runtime, uint64_t id, std::span<const engine::Segment> segments,
                     bool is_inline);
  void finish(Ledger& ledger, Send& send);

  std::vector<std::unique_ptr<Rule>> rules_;
  std::map<Name, Ledger> ledgers_;
  std::map<const Object*, std::shared_ptr<Receives>> receives_;
  std::map<Name, const Region*> regions_;
  uint64_t posts_ = 0;
};

constinit inline std::atomic<Monitor*> process_monitor = nullptr;

/// Null without --strict.
inline Monitor* monitor() { return process_monitor.load(std::memory_order_acquire); }
/// Null also for what a forked child has inherited.
inline Monitor* monitor(const Object& object) { return object.runtime.inherited() ? nullptr : monitor(); }

/// With the lock held, when a device opens.
void start(const runtime::Options& options);

/// From anywhere, without the lock: the program frees or unmaps these bytes.
void note_release(std::string_view call, os::AddressRange bytes);

}  // namespace verbena::nic::verbs::strict
