#pragma once

#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>

#include "nic/verbs/memory/region.hpp"
#include "nic/verbs/queue_pair.hpp"
#include "nic/verbs/strict/monitor.hpp"

namespace verbena::nic::verbs::strict {

/// An earlier call that a report shows.
struct Witness {
  std::string heading;  ///< Such as "It was posted".
  const os::StackTrace* stack;
};

/// One kind of misuse. A file rules/NAME.cpp defines `std::unique_ptr<Rule> NAME_rule()`, and
/// runtime::kStrictRules has the name with hyphens. All is called with the lock held.
class Rule {
 public:
  explicit Rule(std::string_view its_name) : name(its_name) {}
  Rule(const Rule&) = delete;
  Rule& operator=(const Rule&) = delete;
  virtual ~Rule() = default;

  /// Before the library has looked at it.
  virtual void check_registration(const Registration& /*wanted*/) {}
  virtual void handle_registered(const Region& /*region*/) {}
  virtual void handle_deregistered(const Region& /*region*/) {}
  /// The program is about to deregister it, or to register it anew.
  virtual void check_deregistration(const Region& /*region*/) {}
  /// The program frees or unmaps these bytes, some of which are registered.
  virtual void check_release(std::string_view /*call*/, os::AddressRange /*bytes*/) {}
  /// The NIC has refused an access because its pages are gone.
  virtual void check_refusal(const Region& /*region*/, os::AddressRange /*bytes*/, bool /*by_peer*/) {}

  /// The program is about to post so many sends.
  virtual void check_room(const Ledger& /*ledger*/, size_t /*count*/) {}
  /// Before it joins the ledger.
  virtual void check_send(Ledger& /*ledger*/, Send& /*send*/) {}
  virtual void check_receive(const Object& /*queue*/, const Receive& /*receive*/) {}
  /// The program has learnt that this is complete.
  virtual void check_finished(Ledger& /*ledger*/, Send& /*send*/) {}
  virtual void check_received(Ledger& /*ledger*/, const engine::Completion& /*completion*/) {}
  virtual void check_failure(Ledger& /*ledger*/, const engine::Completion& /*completion*/) {}
  virtual void check_overrun(const Object& /*completion_queue*/) {}
  virtual void forget(const Ledger& /*ledger*/) {}

  const std::string_view name;

 protected:
  /// Prints the report, with the stack of the calling thread, and ends the process.
  [[noreturn]] void accuse(const std::string& misuse, std::initializer_list<Witness> witnesses = {}) const;
};

std::vector<std::unique_ptr<Rule>> make_rules();

/// Such as "64 bytes at 0x1000".
std::string describe(os::AddressRange bytes);

}  // namespace verbena::nic::verbs::strict
