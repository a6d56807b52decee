#include "lib/groups/membership.hpp"

#include <sodium.h>
#include <unistd.h>

#include <array>
#include <climits>

#include "lib/verbs/cm.hpp"
#include "lib/verbs/raise.hpp"
#include "os/clock.hpp"

namespace verbena::lib {
namespace {

namespace control = multicast::control;

std::string default_member_name() {
  std::array<char, HOST_NAME_MAX + 1> host{};
  gethostname(host.data(), HOST_NAME_MAX);
  return fmt::format("{} (pid {})", host.data(), getpid());
}

}  // namespace

Membership::Membership(const GroupOptions& options, std::span<std::byte> memory, bool as_sender) {
  value_or_raise(control::check_group_name(options.group));
  if (options.switch_host.empty()) raise(refuse(EINVAL, "a group needs the host of its switch"));
  if (memory.empty()) raise(refuse(EINVAL, "a group needs at least one byte of memory"));
  if (sodium_init() < 0) raise(fail("cannot start libsodium"));
  const sockaddr_storage name = value_or_raise(verbs::resolve_host(options.switch_host, options.port));
  switch_address_ = wire::address_of(reinterpret_cast<const sockaddr&>(name)).value_or(wire::Address{});
  RocePort port = value_or_raise(find_roce_port(switch_address_, options.device));
  const wire::Address own_address = port.address;
  queue_pair_.emplace(value_or_raise(GroupQueuePair::create(std::move(port), memory, as_sender)));
  control_ = value_or_raise(
      ControlConnection::connect(own_address, {switch_address_, options.port}, options.switch_timeout));
  join(options);
}

Membership::~Membership() { leave({true, "its program gave up the group without a word"}); }

template <typename Expected>
Expected Membership::await() {
  for (;; control_.sleep(-1, kNever)) {
    const auto message = or_give_up(control_.next());
    if (!message) continue;
    if (const auto* expected = std::get_if<Expected>(&*message)) return *expected;
    if (const auto* refusal = std::get_if<control::Leave>(&*message))
      give_up({refusal->reason, ECONNREFUSED});
    give_up({control_.name() + " spoke out of turn", EPROTO});
  }
}

void Membership::join(const GroupOptions& options) {
  const auto challenge = await<control::Challenge>();
  if (challenge.wants_secret && options.secret.empty()) {
    give_up({control_.name() + " admits only those who know its secret", EACCES});
  }
  if (!challenge.wants_secret && !options.secret.empty()) {
    give_up({control_.name() + " has no secret, and this end has one", EACCES});
  }
  control::Join request{.group = options.group,
                        .name = options.name.empty() ? default_member_name() : options.name};
  queue_pair().describe(request);
  randombytes_buf(request.nonce.data(), request.nonce.size());
  request.proof = control::prove(options.secret, false, challenge.nonce, request);
  control_.send(request);
  if (!control::tokens_match(await<control::Welcome>().proof,
                             control::prove(options.secret, true, challenge.nonce, request))) {
    give_up({control_.name() + " does not know the secret", EACCES});
  }
}

void Membership::leave(const control::Leave& how) {
  if (has_left()) return;
  // The switch goes first, so that it does not copy to a queue pair that is gone.
  control_.close(how);
  queue_pair_.reset();
}

void Membership::give_up(const Error& error) {
  failure_ = error;
  leave({true, error.message});
  raise(error);
}

void Membership::raise_any_failure() const {
  if (failure_) raise(*failure_);
}

GroupQueuePair& Membership::queue_pair() {
  raise_any_failure();
  if (!queue_pair_) raise(refuse(ENOTCONN, "this end has left the group"));
  return *queue_pair_;
}

void Membership::tell(const control::Message& message) {
  queue_pair();
  control_.send(message);
}

bool Membership::run_until(const std::function<bool()>& done, Time deadline) {
  raise_any_failure();
  for (bool expired = false; !done();) {
    if (handle_next()) continue;
    if (expired) return false;
    expired = os::now() >= deadline;
    if (control_.sleep(queue_pair().descriptor(), deadline)) queue_pair().take_notification();
  }
  return true;
}

bool Membership::handle_next() {
  const auto completion = or_give_up(queue_pair().poll());
  if (completion && completion->status == IBV_WC_SUCCESS) {
    handle_completion(*completion);
    return true;
  }
  // If a request failed, the switch may have said why.
  if (completion) control_.sleep(-1, os::now());
  bool heard = false;
  while (!has_left() && (!heard || completion)) {
    const auto message = or_give_up(control_.next());
    if (!message) break;
    dispatch(*message);
    heard = true;
  }
  if (completion) give_up(explain(*completion));
  return heard;
}

void Membership::dispatch(const control::Message& message) {
  const auto* notice = std::get_if<control::Leave>(&message);
  if (notice != nullptr && notice->failed) give_up({notice->reason, ECONNABORTED});
  if (const auto* peer = std::get_if<control::Connect>(&message)) {
    or_give_up(queue_pair().connect(switch_address_, *peer));
    connected_ = true;
    control_.send(control::Ready{});
  } else if (!handle_message(message)) {
    give_up({control_.name() + " spoke out of turn", EPROTO});
  }
}

Error Membership::explain(const ibv_wc& completion) const {
  if (completion.status != IBV_WC_RETRY_EXC_ERR) {
    return {fmt::format("the group's queue pair failed: {}", ibv_wc_status_str(completion.status)), EIO};
  }
  return {fmt::format("{} answers no RDMA packets: it has stopped, or UDP port 4791 is not open both ways "
                      "(between hosts, each Verbena process needs --address)",
                      control_.name()),
          ETIMEDOUT};
}

}  // namespace verbena::lib
