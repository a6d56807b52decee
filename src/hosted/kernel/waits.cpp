// Waiting for descriptors: poll, select, epoll and file locks.
#include "hosted/kernel/waits.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/select.h>
#include <sys/socket.h>

#include <cstring>

#include "hosted/kernel/clocks.hpp"

namespace verbena::hosted::kernel {
namespace {

constexpr size_t kBitsInWord = 64;

Picoseconds deadline_in_milliseconds(int timeout) {
  return timeout < 0 ? kEndOfTime : now() + timeout * (kSecond / 1000);
}

template <typename Work>
long with_mask(const SignalSet* mask, Work work) {
  if (mask == nullptr) return work();
  const SignalSet before = std::exchange(running().mask, *mask & ~kOwnSignals);
  const long result = work();
  if (result == -EINTR) deliver_under_present_mask();
  running().mask = before;
  return result;
}

long poll_descriptors(pollfd* descriptors, size_t count, Picoseconds deadline, const SignalSet* mask) {
  if (count == 0) note_sleep(deadline);
  return with_mask(mask, [&] {
    return wait_for({descriptors, count}, deadline, false, 0,
                    [&] { return real(SYS_poll, descriptors, count, 0); });
  });
}

long select_descriptors(const Call& call, Picoseconds deadline, const SignalSet* mask) {
  if (call.at(0) < 0) return -EINVAL;
  constexpr std::array<short, 3> kEvents = {POLLIN, POLLOUT, POLLPRI};
  const size_t count = call.at(0);
  std::array<std::vector<uint64_t>, kEvents.size()> asked;
  std::vector<pollfd> descriptors;
  for (size_t kind = 0; kind < asked.size(); ++kind) {
    const auto* set = call.at<const uint64_t*>(kind + 1);
    if (set == nullptr) continue;
    asked[kind].assign(set, set + (count + kBitsInWord - 1) / kBitsInWord);
    for (size_t number = 0; number < count; ++number) {
      if ((set[number / kBitsInWord] >> number % kBitsInWord & 1) != 0) {
        descriptors.push_back({static_cast<int>(number), kEvents[kind], 0});
      }
    }
  }
  if (descriptors.empty()) note_sleep(deadline);
  const auto attempt = [&] {
    for (size_t kind = 0; kind < asked.size(); ++kind)
      std::ranges::copy(asked[kind], call.at<uint64_t*>(kind + 1));
    timeval no_time{};
    return real(SYS_select, count, call.arguments[1], call.arguments[2], call.arguments[3], &no_time);
  };
  return with_mask(mask, [&] { return wait_for(descriptors, deadline, false, 0, attempt); });
}

/// Linux writes back how much of the time-out is left.
template <typename Timeout>
long select_with_timeout(const Call& call, Timeout (*convert)(Picoseconds), const SignalSet* mask) {
  auto* timeout = call.at<Timeout*>(4);
  const Picoseconds deadline = timeout != nullptr ? now() + to_span(*timeout) : kEndOfTime;
  const long result = select_descriptors(call, deadline, mask);
  if (timeout != nullptr) *timeout = convert(time_until(deadline));
  return result;
}

long wait_for_events(const Call& call, Picoseconds deadline, const SignalSet* mask) {
  pollfd set{call.at(0), POLLIN, 0};
  const auto attempt = [&] { return real(SYS_epoll_wait, set.fd, call.arguments[1], call.at(2), 0); };
  return with_mask(mask, [&] { return wait_for({&set, 1}, deadline, false, 0, attempt); });
}

/// Nothing tells when a lock is released, so the thread polls.
long wait_for_lock(Call& call) {
  for (;; spend_idle(Wait::kPolling, exchange().costs.socket)) {
    if (const long result = call.forward(); result != -EAGAIN && result != -EACCES) return result;
    if (const long interrupted = interruption(true)) return interrupted;
  }
}

Picoseconds socket_deadline(int descriptor, short events) {
  timeval timeout{};
  socklen_t size = sizeof timeout;
  real(SYS_getsockopt, descriptor, SOL_SOCKET, events == POLLIN ? SO_RCVTIMEO : SO_SNDTIMEO, &timeout, &size);
  return to_span(timeout) != 0 ? now() + to_span(timeout) : kEndOfTime;
}

}  // namespace

long wait_on(int descriptor, short events, bool may_wait, const std::function<long()>& attempt) {
  const long flags = real(SYS_fcntl, descriptor, F_GETFL);
  if (flags < 0) return flags;
  pollfd watched{descriptor, events, 0};
  if ((flags & O_NONBLOCK) != 0 || !may_wait) return wait_for({}, 0, false, -EAGAIN, attempt);
  const Picoseconds deadline = socket_deadline(descriptor, events);
  return wait_for({&watched, 1}, deadline, deadline == kEndOfTime, -EAGAIN, [&] {
    // Nobody else who has this file open runs meanwhile.
    real(SYS_fcntl, descriptor, F_SETFL, flags | O_NONBLOCK);
    const long result = attempt();
    real(SYS_fcntl, descriptor, F_SETFL, flags);
    return result;
  });
}

Outcome handle_wait_call(Call& call) {
  switch (call.number) {
    case SYS_poll:
      return poll_descriptors(call.at<pollfd*>(0), call.at<size_t>(1), deadline_in_milliseconds(call.at(2)),
                              nullptr);
    case SYS_ppoll:
      return poll_descriptors(call.at<pollfd*>(0), call.at<size_t>(1), deadline_after(call.at<timespec*>(2)),
                              call.at<const SignalSet*>(3));
    case SYS_select: return select_with_timeout(call, to_timeval, nullptr);
    case SYS_pselect6: {
      const auto* const* mask = call.at<const SignalSet* const*>(5);
      return select_with_timeout(call, to_timespec, mask != nullptr ? *mask : nullptr);
    }
    case SYS_epoll_wait: return wait_for_events(call, deadline_in_milliseconds(call.at(3)), nullptr);
    case SYS_epoll_pwait:
      return wait_for_events(call, deadline_in_milliseconds(call.at(3)), call.at<const SignalSet*>(4));
    case SYS_epoll_pwait2:
      return wait_for_events(call, deadline_after(call.at<timespec*>(3)), call.at<const SignalSet*>(4));
    case SYS_epoll_ctl: note_own_change(); return call.forward();
    case SYS_flock:
      if ((call.at(1) & LOCK_NB) != 0) return call.forward();
      call.arguments[1] |= LOCK_NB;
      return wait_for_lock(call);
    case SYS_fcntl:
      if (call.at(1) != F_SETLKW && call.at(1) != F_OFD_SETLKW) return std::nullopt;
      call.arguments[1] = call.at(1) == F_SETLKW ? F_SETLK : F_OFD_SETLK;
      return wait_for_lock(call);
    default: return std::nullopt;
  }
}

}  // namespace verbena::hosted::kernel
