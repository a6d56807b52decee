#pragma once

#include <string>

#include "hosted/kernel/process.hpp"

// Programs see process and thread ids that are the same in each run. Linux still writes real ones into the C
// library's records of threads, so either kind is accepted.
namespace verbena::hosted::kernel {

inline pid_t id_of(const ProcessEntry& entry) {
  return kFirstProcessId + static_cast<pid_t>(&entry - exchange().processes());
}
/// Null if it is no process of the run, or no thread of this process.
ProcessEntry* find_process(pid_t id);
Thread* find_thread(pid_t id);
/// These two leave alone what they do not know.
pid_t real_id(pid_t id);
pid_t virtual_id(pid_t id);
bool is_unreaped_child(const ProcessEntry& entry);

inline std::string host_name() { return fmt::format("host{}", own_entry().host); }
/// From the process's seeded stream.
void fill_randomly(void* bytes, size_t count);

}  // namespace verbena::hosted::kernel
