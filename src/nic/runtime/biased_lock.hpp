#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "nic/runtime/lock.hpp"

namespace verbena::nic::runtime {

/// A Lock that is nearly free for one thread. An atomic exchange would be a tenth of the cost of a message.
///
/// A thread that takes it many times in a row becomes its favourite, and then only raises a flag of its own.
/// Another thread takes the plain lock, ends the favour, has the kernel put a barrier on every core, and
/// waits for that flag to fall. Where the kernel has no such barrier, or ThreadSanitizer is
/// watching, there is never a favourite.
class BiasedLock {
 public:
  BiasedLock();

  void lock() {
    const uint8_t seat = own_seat;
    if (favourite_.load(std::memory_order_relaxed) == seat) [[likely]] {
      inside_[seat].store(true, std::memory_order_relaxed);
      std::atomic_signal_fence(std::memory_order_seq_cst);
      if (favourite_.load(std::memory_order_relaxed) == seat) [[likely]] {
        return;
      }
      inside_[seat].store(false, std::memory_order_release);
    }
    try_lock_until(kNever);
  }
  /// These take the plain lock, so no other thread is half-way through taking it. A fork needs that.
  bool try_lock();
  [[gnu::noinline]] bool try_lock_until(Time deadline);

  void unlock() {
    std::atomic<bool>& inside = inside_[own_seat];
    inside.load(std::memory_order_relaxed) ? inside.store(false, std::memory_order_release) : plain_.unlock();
  }

  /// It may also say so while another thread is still on its way in.
  bool is_held_here() const {
    return inside_[own_seat].load(std::memory_order_relaxed) ||
           (plain_.is_held() && last_holder_.load(std::memory_order_relaxed) == &own_seat);
  }
  bool contended() const { return plain_.contended(); }
  void let_waiter_in();

 private:
  static constexpr uint8_t kNobody = UINT8_MAX;

  /// With the plain lock held, which it releases if it fails.
  bool enter(Time deadline);
  bool end_favour(Time deadline);

  /// 0 until the thread first becomes a favourite. Seats are not reused.
  [[gnu::tls_model("initial-exec")]] static constinit inline thread_local uint8_t own_seat = 0;

  std::atomic<uint8_t> favourite_{kNobody};
  std::array<std::atomic<bool>, kNobody> inside_{};
  Lock plain_;
  bool has_barrier_;
  std::atomic<const void*> last_holder_ = nullptr;
  uint32_t streak_ = 0;
};

}  // namespace verbena::nic::runtime
