#include "nic/preload/descriptor_table.hpp"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <mutex>
#include <unordered_map>

namespace verbena::nic::preload {
namespace {

/// Linux's default for fs.nr_open. Pages of the flags that are never set take no memory.
constexpr unsigned kTrackedDescriptors = 1 << 20;

constinit std::array<bool, kTrackedDescriptors> tracked_flags{};
std::atomic_ref<bool> tracked(unsigned descriptor) {
  return std::atomic_ref<bool>(tracked_flags[descriptor]);
}

constinit std::atomic<unsigned> tracked_end = 0;
constinit std::mutex table_mutex;
/// A child of vfork shares our memory but not our descriptors, so it must leave the table alone.
constinit pid_t table_owner = 0;

/// Never destroyed: a program may close descriptors from its last exit handler.
auto& device_files() {
  static auto& files = *new std::unordered_map<int, std::shared_ptr<verbs::DeviceFile>>;
  return files;
}

/// Registered before the runtime's handlers, so that fork takes this lock after the runtime's.
[[gnu::constructor]] void guard_table_across_fork() {
  table_owner = getpid();
  pthread_atfork([] { table_mutex.lock(); }, [] { table_mutex.unlock(); },
                 [] {
                   table_owner = getpid();
                   table_mutex.unlock();
                 });
}

}  // namespace

bool is_device_descriptor(int descriptor) {
  return static_cast<unsigned>(descriptor) < tracked_end.load(std::memory_order_acquire) &&
         tracked(descriptor).load(std::memory_order_acquire);
}

bool set_device_file(int descriptor, std::shared_ptr<verbs::DeviceFile> file) {
  if (static_cast<unsigned>(descriptor) >= kTrackedDescriptors) return false;
  if (getpid() != table_owner) return true;
  const std::lock_guard lock(table_mutex);
  const bool present = file != nullptr;
  // The file that was there goes with the parameter, after the lock is released.
  device_files()[descriptor].swap(file);
  if (!present) device_files().erase(descriptor);
  tracked(descriptor) = present;
  tracked_end = std::max<unsigned>(tracked_end, descriptor + 1);
  return true;
}

void forget_device_descriptors(unsigned first, unsigned last) {
  for (unsigned descriptor = first; descriptor <= last && descriptor < tracked_end; ++descriptor) {
    if (tracked(descriptor)) set_device_file(descriptor, nullptr);
  }
}

}  // namespace verbena::nic::preload

namespace verbena::nic::verbs {

std::shared_ptr<DeviceFile> find_device_file(int descriptor) {
  using namespace preload;
  if (!is_device_descriptor(descriptor)) return nullptr;
  const std::lock_guard lock(table_mutex);
  const auto found = device_files().find(descriptor);
  return found == device_files().end() ? nullptr : found->second;
}

}  // namespace verbena::nic::verbs
