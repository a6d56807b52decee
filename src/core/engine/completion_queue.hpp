#pragma once

#include <cstdint>

#include "core/base/ring.hpp"
#include "core/engine/work.hpp"

namespace verbena::engine {

class Host;

/// The driver owns it, and keeps it in place for as long as a queue pair uses it.
class CompletionQueue {
 public:
  /// Memory is taken as completions pile up, so a large capacity costs nothing.
  explicit CompletionQueue(uint32_t capacity, void* owner = nullptr) : capacity_(capacity), owner_(owner) {}

  bool empty() const { return entries_.empty(); }
  size_t size() const { return entries_.size(); }
  const Completion& front() const { return entries_.front(); }
  void pop() { entries_.pop_front(); }

  uint32_t capacity() const { return capacity_; }
  void* owner() const { return owner_; }
  /// It was full when a completion came, or memory ran out. It keeps what it held and takes nothing more.
  bool overrun() const { return overrun_; }

  /// False if it holds more than `capacity` completions.
  bool resize(uint32_t capacity) {
    if (capacity < size()) return false;
    capacity_ = capacity;
    room_ = 0;
    return true;
  }

  /// Asks for one Host::handle_completion_event, for the next completion or the next solicited one.
  void arm(bool solicited_only) {
    if (armed_ != Armed::kAny) armed_ = solicited_only ? Armed::kSolicited : Armed::kAny;
  }
  bool armed() const { return armed_ != Armed::kNo; }

  // For the engine.

  /// False if the next completion is lost; then call report_overrun() in place of push().
  bool make_room() { return size() < room_ || grow(); }
  void report_overrun(Host& host);
  void push(const Completion& completion, Qpn queue_pair, Time now, bool solicited, Host& host) {
    // Field by field: they were just stored so, and loading them as vectors would stall the processor.
    Completion& entry = entries_.append();
    entry.id = completion.id;
    entry.status = completion.status;
    entry.kind = completion.kind;
    entry.flags = completion.flags;
    entry.from_ipv4 = completion.from_ipv4;
    entry.length = completion.length;
    entry.immediate = completion.immediate;
    entry.queue_pair = queue_pair;
    entry.source_qp = completion.source_qp;
    // A driver may read its clock once for a whole batch, which another thread's work can interrupt.
    entry.time = latest_ = std::max(latest_, now);
    if (armed()) notify(solicited || completion.status != Status::kSuccess, host);
  }

  /// Drops the completions of a queue pair that is being reset or destroyed.
  void discard(Qpn queue_pair);

 private:
  enum class Armed : uint8_t { kNo, kSolicited, kAny };

  void notify(bool solicited, Host& host);
  [[gnu::noinline]] bool grow();

  Ring<Completion> entries_;
  uint32_t capacity_;
  uint32_t room_ = 0;  ///< It can hold at least so many without more memory.
  Armed armed_ = Armed::kNo;
  bool overrun_ = false;
  void* owner_;
  Time latest_;
};

}  // namespace verbena::engine
