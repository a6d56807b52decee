// What a process learns of itself and its host: ids, the name, the processors and random bytes.
#include "hosted/kernel/identity.hpp"

#include <sys/utsname.h>
#include <sys/wait.h>

#include <cstring>

#include "hosted/kernel/call.hpp"

namespace verbena::hosted::kernel {
namespace {

long parent_id() {
  const uint32_t parent = own_entry().parent;
  return parent == kNoProcess || exchange().processes()[parent].ended ? 1
                                                                      : id_of(exchange().processes()[parent]);
}

long forward_with_real_ids(Call& call, std::initializer_list<size_t> places) {
  for (const size_t place : places) call.arguments[place] = real_id(call.at(place));
  return call.forward();
}

long to_virtual(long result) { return result > 0 ? virtual_id(static_cast<pid_t>(result)) : result; }

long describe_host(utsname& names) {
  real(SYS_uname, &names);
  std::memset(names.nodename, 0, sizeof names.nodename);
  host_name().copy(names.nodename, sizeof names.nodename - 1);
  return 0;
}

long tell_affinity(size_t bytes, void* mask) {
  bytes = std::min(bytes, sizeof exchange().processors);
  std::memcpy(mask, exchange().processors.data(), bytes);
  return static_cast<long>(bytes);
}

long control_process(Call& call) {
  switch (call.at(0)) {
    case PR_SET_TSC:
    case PR_SET_SYSCALL_USER_DISPATCH: return -EINVAL;
    // The library needs /proc/self. A parent's death would send the signal in real time.
    case PR_SET_DUMPABLE:
    case PR_SET_PDEATHSIG: return 0;
    case PR_SET_PTRACER: return forward_with_real_ids(call, {1});
    default: return call.forward();
  }
}

}  // namespace

ProcessEntry* find_process(pid_t id) {
  const std::span all(exchange().processes(), exchange().process_count);
  if (id >= kFirstProcessId)
    return static_cast<size_t>(id - kFirstProcessId) < all.size() ? &all[id - kFirstProcessId] : nullptr;
  const auto latest = std::ranges::find(all.rbegin(), all.rend(), id, &ProcessEntry::real_id);
  return latest != all.rend() ? &*latest : nullptr;
}

Thread* find_thread(pid_t id) {
  for (const auto& thread : this_process->threads) {
    if (thread->id == id || thread->real_id == id) return thread.get();
  }
  return nullptr;
}

pid_t real_id(pid_t id) {
  if (id < kFirstProcessId) return id;
  if (const ProcessEntry* entry = find_process(id)) return entry->real_id;
  const Thread* thread = find_thread(id);
  return thread != nullptr ? thread->real_id : id;
}

pid_t virtual_id(pid_t id) {
  const ProcessEntry* entry = find_process(id);
  return entry != nullptr ? id_of(*entry) : id;
}

bool is_unreaped_child(const ProcessEntry& entry) {
  siginfo_t info{};
  return real(SYS_waitid, P_PID, entry.real_id, &info, WEXITED | WNOHANG | WNOWAIT, nullptr) == 0;
}

void fill_randomly(void* bytes, size_t count) {
  for (size_t done = 0; done < count; done += sizeof(uint64_t)) {
    const uint64_t word = own_entry().random.next();
    std::memcpy(static_cast<char*>(bytes) + done, &word, std::min(sizeof word, count - done));
  }
}

Outcome handle_identity_call(Call& call) {
  switch (call.number) {
    case SYS_getpid: return id_of(own_entry());
    case SYS_gettid: return running().id;
    case SYS_getppid: return parent_id();
    case SYS_getpgrp:
    case SYS_setsid: return to_virtual(call.forward());
    case SYS_getpgid:
    case SYS_getsid: return to_virtual(forward_with_real_ids(call, {0}));
    case SYS_setpgid: return forward_with_real_ids(call, {0, 1});
    case SYS_getpriority: return forward_with_real_ids(call, {1});
    case SYS_pidfd_open:
    case SYS_prlimit64:
    case SYS_process_vm_readv:
    case SYS_process_vm_writev:
    case SYS_sched_getparam:
    case SYS_sched_getscheduler: return forward_with_real_ids(call, {0});
    // The whole run stays on one processor, where passing the turn is cheapest.
    case SYS_sched_setaffinity:
    case SYS_sched_setparam:
    case SYS_sched_setscheduler:
    case SYS_setpriority: return 0;
    case SYS_sched_getaffinity: return tell_affinity(call.at<size_t>(1), call.at<void*>(2));
    case SYS_uname: return describe_host(*call.at<utsname*>(0));
    case SYS_sethostname: return -EPERM;
    case SYS_getrandom: fill_randomly(call.at<void*>(0), call.at<size_t>(1)); return call.arguments[1];
    case SYS_prctl: return control_process(call);
    default: return std::nullopt;
  }
}

}  // namespace verbena::hosted::kernel
