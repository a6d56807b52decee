#pragma once

#include <algorithm>
#include <cstdint>

#include "core/base/ring.hpp"
#include "core/engine/reliable/go_back_n.hpp"
#include "core/engine/send_queue.hpp"

namespace verbena::engine {

/// A requester's packets, and where they lie in its send queue. Those from `highest` to `numbered` belong to
/// requests that have started.
struct Stream : GoBackN {
  Stream(SendQueue& queue, uint32_t path_mtu) : sends(queue), mtu(path_mtu), position(queue.head()) {}

  SendQueue& sends;
  uint32_t mtu;
  /// The responder has run all before it. `acknowledged` stops at the first response that is missing.
  uint64_t executed = 0;
  uint64_t first = 0;
  uint64_t numbered = 0;
  uint64_t numbered_bytes = 0;
  uint64_t position;        ///< In the send queue, of the request that has `next`.
  uint64_t next_bytes = 0;  ///< The payload before `next`.
  /// Of the READ requests and atomics outstanding. A READ is asked for in pieces that fit the windows.
  Ring<uint64_t> read_ends;

  void start(Psn psn) {
    // One wrap in, so that the count of a PSN from the past is never negative.
    first = acknowledged = executed = next = highest = numbered = uint64_t{Psn::kMask} + 1 + psn.value();
  }
  /// Gives the next request its place.
  void number(Work& work, uint32_t packets) {
    work.first = numbered;
    work.first_byte = numbered_bytes;
    work.packets = packets;
    numbered += packets;
    numbered_bytes += work.length;
    sends.start_next();
  }
  /// The packets before `end` have left. They belong to the request at `position`, or end with the newest.
  void advance(uint64_t end) {
    GoBackN::advance(end);
    if (end == numbered) position = sends.started() - 1;
    const Work& work = sends.at(position);
    next_bytes = work.first_byte + offset_in(work, end);
    position += end == work.end();
  }
  void seek(uint64_t packet) {
    next = packet;
    position = position_of(packet);
    next_bytes = bytes_before(packet);
  }
  void go_back() {
    GoBackN::go_back();
    seek(next);
    executed = next;
  }
  /// Moves on to the last packet or READ request that has been sent. False if nothing lies between.
  bool skip_to_newest() {
    const Work& work = sends.at(position_of(highest - 1));
    const uint64_t last_piece =
        read_ends.size() > 1 ? std::max(work.first, read_ends[read_ends.size() - 2]) : work.first;
    const uint64_t newest = work.needs_response() ? last_piece : highest - 1;
    if (newest <= next) return false;
    seek(newest);
    return true;
  }

  /// The send-queue position of the started request that has this packet; for `numbered`, the next to start.
  uint64_t position_of(uint64_t packet) const {
    uint64_t low = sends.head();
    if (low == sends.started() || packet < sends.at(low).end()) return low;
    for (uint64_t high = sends.started(); low < high;) {
      const uint64_t middle = low + (high - low) / 2;
      if (sends.at(middle).end() <= packet) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low;
  }

  uint32_t offset_in(const Work& work, uint64_t packet) const {
    return std::min<uint64_t>((packet - work.first) * mtu, work.length);
  }
  /// How many payload bytes come before this packet.
  uint64_t bytes_before(uint64_t packet) const {
    const uint64_t holder = position_of(packet);
    if (holder == sends.started()) return numbered_bytes;
    return sends.at(holder).first_byte + offset_in(sends.at(holder), packet);
  }
  Work& work_of(uint64_t packet) const { return sends.at(position_of(packet)); }
  /// Where the outstanding READ request that has this packet ends. A resent request must stay inside it.
  uint64_t piece_end(uint64_t packet) const {
    size_t index = 0;
    while (index + 1 < read_ends.size() && read_ends[index] <= packet) ++index;
    return read_ends[index];
  }
};

}  // namespace verbena::engine
