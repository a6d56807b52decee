// How threads and processes start and end.
#include <elf.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <charconv>
#include <climits>
#include <cstring>

#include "hosted/kernel/call.hpp"
#include "hosted/kernel/futex.hpp"
#include "hosted/kernel/identity.hpp"
#include "hosted/kernel/signals.hpp"
#include "hosted/kernel/traps.hpp"

namespace verbena::hosted::kernel {
namespace {

/// An exec with this variable moves the process to that host. Our `ssh` sets it.
constexpr std::string_view kMoveVariable = "VERBENA_MOVE_TO=host";
constexpr std::string_view kPreloadVariable = "LD_PRELOAD=";
constexpr size_t kVectorStateAlignment = 64;
/// Where Linux notes the size of the whole vector state, within the part that the processor leaves to it.
constexpr size_t kVectorStateSizeOffset = 468;

struct CloneRequest {
  long flags = 0;
  long stack = 0;
  long parent_id = 0;
  long child_id = 0;
  long tls = 0;
};

/// A thread's record lies in the last word of its stack, where it finds it without the turn.
[[noreturn]] void run_new_thread() {
  Thread& self = **(static_cast<Thread**>(__builtin_frame_address(0)) + 2);
  await_first_turn(self);
  arm_traps(self);
  self.busy_since = now();
  leave_kernel(self.start_context);
  verbena_resume(self.start_context);
}

/// The new thread starts from a copy of the caller's registers, at the top of its own signal stack.
char* copy_context(const ucontext_t& context, Thread& thread, long stack) {
  uint32_t vector_bytes = 0;
  const auto* vectors = reinterpret_cast<const char*>(context.uc_mcontext.fpregs);
  std::memcpy(&vector_bytes, vectors + kVectorStateSizeOffset, sizeof vector_bytes);
  const auto room = [](size_t bytes) { return (bytes / kVectorStateAlignment + 1) * kVectorStateAlignment; };
  char* vectors_copy = thread.stack + Thread::kStackBytes - room(vector_bytes);
  std::memcpy(vectors_copy, vectors, vector_bytes);
  char* place = vectors_copy - room(sizeof context);
  ucontext_t& copy = *(thread.start_context = new (place) ucontext_t(context));
  copy.uc_mcontext.fpregs = reinterpret_cast<fpregset_t>(vectors_copy);
  copy.uc_mcontext.gregs[REG_RAX] = 0;
  copy.uc_mcontext.gregs[REG_RSP] = stack;
  copy.uc_stack = {.ss_sp = thread.stack, .ss_size = Thread::kStackBytes};
  return place;
}

long start_thread(const Call& call, const CloneRequest& request) {
  auto thread = std::make_unique<Thread>();
  thread->stack = static_cast<char*>(map_memory(Thread::kStackBytes));
  thread->id = kFirstProcessId + static_cast<pid_t>(kMaxProcesses + exchange().threads_started++);
  thread->mask = running().mask;
  thread->all_blocked = true;
  thread->wake_at = now() + wake_up_delay();
  if ((request.flags & CLONE_CHILD_CLEARTID) != 0)
    thread->cleared_at_exit = std::bit_cast<int*>(request.child_id);
  auto* top = reinterpret_cast<Thread**>(copy_context(call.context, *thread, request.stack)) - 2;
  *top = thread.get();
  const long result =
      verbena_clone(request.flags, top, request.parent_id, request.child_id, request.tls, run_new_thread);
  if (result < 0) {
    real(SYS_munmap, thread->stack, Thread::kStackBytes);
    return result;
  }
  thread->real_id = static_cast<pid_t>(result);
  const pid_t id = this_process->threads.emplace_back(std::move(thread))->id;
  // So either of the two may go on first.
  spend(sim::to_duration(wake_up_delay()));
  return id;
}

[[noreturn]] void end_process(long status) {
  // Linux would take the time to close its files too.
  spend({});
  if (this_process->peripheral != nullptr) this_process->peripheral->end_turn();
  ask_simulator(Request::kExit);
  for (;;) real(SYS_exit_group, status);
}

[[noreturn]] void end_thread(long status) {
  auto& threads = this_process->threads;
  if (threads.size() == 1) end_process(status);
  Thread& self = running();
  self.spin.stop();
  real(SYS_set_tid_address, &self.exists);
  if (self.cleared_at_exit != nullptr) {
    *self.cleared_at_exit = 0;
    wake_futex(self.cleared_at_exit, INT_MAX);
  }
  const auto place = std::ranges::find(threads, &self, &std::unique_ptr<Thread>::get);
  this_process->leaving = std::move(*place);
  threads.erase(place);
  pass_turn_for_good();
  for (;;) real(SYS_exit, status);
}

void become_child(ProcessEntry& entry) {
  tie_to_simulator();
  Process& process = *this_process;
  process.entry = &entry;
  std::erase_if(process.threads, [&](const auto& thread) { return thread.get() != process.running; });
  process.timers = {};
  await_process_turn();
  running().id = id_of(entry);
  running().ahead = 0;
  arm_traps(running());
  if (Peripheral* peripheral = std::exchange(process.peripheral, nullptr)) peripheral->handle_fork();
}

/// A vfork becomes a fork, since its parent would wait where no other thread can run.
long start_process(const Call& call, const CloneRequest& request) {
  if ((request.flags & (CLONE_VM | CLONE_VFORK)) == CLONE_VM) {
    abandon_run("started a process that shares its memory, which cannot run in virtual time");
  }
  if (exchange().process_count == kMaxProcesses) {
    abandon_run(fmt::format("started a process beyond the {} that one run may have", kMaxProcesses));
  }
  const ProcessEntry& parent = own_entry();
  const Picoseconds start = now() + wake_up_delay();
  auto* child = new (exchange().processes() + exchange().process_count)
      ProcessEntry{.parent = exchange().running,
                   .instance = parent.instance,
                   .host = parent.host,
                   .random = Random(own_entry().random.next()),
                   .now = start,
                   .next = start,
                   .name = parent.name};
  const long result = real(SYS_clone, request.flags & ~(CLONE_VM | CLONE_VFORK), 0, request.parent_id,
                           request.child_id, request.tls);
  if (result == 0) {
    become_child(*child);
    if (request.stack != 0) call.context.uc_mcontext.gregs[REG_RSP] = request.stack;
  }
  if (result <= 0) return result;
  child->real_id = static_cast<pid_t>(result);
  ++exchange().process_count;
  return id_of(*child);
}

/// Only the loader can bring this library in. What is no ELF file at all is left to Linux.
void check_program(long folder, const char* path) {
  const long file = real(SYS_openat, folder, path, O_RDONLY | O_NONBLOCK);
  Elf64_Ehdr header{};
  const bool is_elf = real(SYS_pread64, file, &header, sizeof header, 0) == sizeof header &&
                      std::memcmp(header.e_ident, ELFMAG, SELFMAG) == 0;
  bool has_loader = false;
  for (size_t index = 0; is_elf && header.e_machine == EM_X86_64 && index < header.e_phnum; ++index) {
    Elf64_Phdr segment{};
    real(SYS_pread64, file, &segment, sizeof segment, header.e_phoff + index * sizeof segment);
    has_loader |= segment.p_type == PT_INTERP;
  }
  real(SYS_close, file);
  if (is_elf && !has_loader) {
    abandon_run(fmt::format("tried to run {}, which is not a dynamically linked x86-64 program", path));
  }
}

bool move_to_host(std::string_view digits) {
  uint32_t host = UINT32_MAX;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), host);
  if (end != digits.end() || host >= exchange().is_host.size() || !exchange().is_host[host]) return false;
  own_entry().host = host;
  // The simulator learns of it when the turn ends, and the new host has a window of its own.
  exchange().window_end = 0;
  spend(exchange().costs.socket);
  return true;
}

long replace_program(Call& call, long folder, size_t path_place) {
  check_program(folder, call.at<const char*>(path_place));
  std::vector<const char*> variables;
  std::string_view others;
  for (const auto* given = call.at<const char* const*>(path_place + 2); given != nullptr && *given != nullptr;
       ++given) {
    const std::string_view variable = *given;
    if (variable.starts_with(kPreloadVariable)) {
      others = variable.substr(kPreloadVariable.size());
    } else if (!variable.starts_with(kMoveVariable)) {
      variables.push_back(*given);
    } else if (!move_to_host(variable.substr(kMoveVariable.size()))) {
      return -EHOSTUNREACH;
    }
  }
  const std::string preload = others.starts_with(kLibraryPath)
                                  ? fmt::format("{}{}", kPreloadVariable, others)
                                  : fmt::format("{}{} {}", kPreloadVariable, kLibraryPath, others);
  variables.insert(variables.end(), {preload.c_str(), nullptr});
  call.arguments[path_place + 2] = to_word(variables.data());

  if (this_process->peripheral != nullptr) this_process->peripheral->end_turn();
  own_entry().signal_mask = running().mask;
  trap_cycle_counter(false);
  const long failure = call.forward();
  trap_cycle_counter(true);
  return failure;
}

/// `attempt` does not block, and gives 0 if no child has ended.
template <typename Attempt>
long wait_for_child(int options, Attempt attempt) {
  for (;; park(Wait::kChild, kEndOfTime)) {
    if (const long result = attempt(); result != 0 || (options & WNOHANG) != 0) return result;
    if (const long interrupted = interruption(true)) return interrupted;
  }
}

long wait_by_id(pid_t id, int* status, int options, rusage* usage) {
  if (usage != nullptr) *usage = {};
  const pid_t wanted = id < 0 ? -real_id(-id) : real_id(id);
  const long result =
      wait_for_child(options, [&] { return real(SYS_wait4, wanted, status, options | WNOHANG, nullptr); });
  return result > 0 ? virtual_id(static_cast<pid_t>(result)) : result;
}

long wait_with_info(int kind, pid_t id, siginfo_t* wanted, int options) {
  siginfo_t info{};
  const long result = wait_for_child(options, [&] {
    const long failure = real(SYS_waitid, kind, real_id(id), &info, options | WNOHANG, nullptr);
    return failure < 0 ? failure : info.si_pid;
  });
  if (result > 0) info.si_pid = virtual_id(info.si_pid);
  if (wanted != nullptr) *wanted = info;
  return std::min(result, 0L);
}

}  // namespace

Outcome handle_process_call(Call& call) {
  const auto& [a, b, c, d, e, f] = call.arguments;
  switch (call.number) {
    case SYS_clone: return ((a & CLONE_THREAD) != 0 ? start_thread : start_process)(call, {a, b, c, d, e});
    case SYS_fork:
    case SYS_vfork: return start_process(call, {.flags = SIGCHLD});
    case SYS_execve: return replace_program(call, AT_FDCWD, 0);
    case SYS_execveat: return replace_program(call, call.at(0), 1);
    case SYS_exit: end_thread(a);
    case SYS_exit_group: end_process(a);
    case SYS_wait4: return wait_by_id(call.at(0), call.at<int*>(1), call.at(2), call.at<rusage*>(3));
    case SYS_waitid: return wait_with_info(call.at(0), call.at(1), call.at<siginfo_t*>(2), call.at(3));
    default: return std::nullopt;
  }
}

}  // namespace verbena::hosted::kernel
