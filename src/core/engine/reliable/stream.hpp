#pragma once

#include <algorithm>
#include <cstdint>

#include "core/base/ring.hpp"
#include "core/engine/recovery/bitmap.hpp"
#include "core/engine/send_queue.hpp"

namespace verbena::engine {

/// A requester's packets, counted without wrapping. The low 24 bits of a count are its PSN.
///
///   acknowledged <= next <= highest <= numbered
///      | in flight | to resend | started, never sent |
struct Stream {
  Stream(SendQueue& queue, uint32_t path_mtu) : sends(queue), mtu(path_mtu), position(queue.head()) {}

  SendQueue& sends;
  uint32_t mtu;
  /// A READ is asked for in pieces of this many packets, so that its response fits the window.
  uint32_t read_piece = UINT32_MAX;
  uint64_t acknowledged = 0;  ///< All before it are complete, responses included.
  uint64_t executed = 0;      ///< The responder has run all before it, but a response may be missing.
  uint64_t next = 0;
  uint64_t highest = 0;
  uint64_t numbered = 0;
  uint64_t numbered_bytes = 0;
  uint64_t position;          ///< In the send queue, of the request that has `next`.
  uint64_t next_bytes = 0;    ///< The payload before `next`.
  uint64_t went_back_at = 0;  ///< `acknowledged` at the last go_back().
  Ring<uint64_t> read_ends;   ///< Of the READs and atomics outstanding.

  void start(Psn first) {
    // One wrap in, so that the count of a PSN from the past is never negative.
    acknowledged = executed = next = highest = numbered = uint64_t{Psn::kMask} + 1 + first.value();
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
  /// The packets of `work` before `end` have left.
  void advance(const Work& work, uint64_t end) {
    next = end;
    highest = std::max(highest, end);
    next_bytes = work.first_byte + offset_in(work, end);
    position += end == work.end();
  }
  void seek(uint64_t packet) {
    next = packet;
    position = position_of(packet);
    next_bytes = bytes_before(packet);
  }
  void go_back() {
    seek(acknowledged);
    executed = went_back_at = acknowledged;
  }
  /// Moves on to the last packet or READ request that has been sent. False if nothing lies between.
  bool skip_to_newest() {
    const Work& work = sends.at(position_of(highest - 1));
    const uint64_t newest = work.needs_response() ? piece_of(work, highest - 1).first : highest - 1;
    if (newest <= next) return false;
    seek(newest);
    return true;
  }
  bool in_flight() const { return next > acknowledged; }

  /// The count of a PSN near those in flight.
  uint64_t count_of(Psn psn) const { return acknowledged + (psn - Psn(acknowledged)); }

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
  /// The piece of a READ that has this packet. A resent request must stay inside it.
  Span piece_of(const Work& work, uint64_t packet) const {
    const uint64_t first = packet - (packet - work.first) % read_piece;
    return {first, std::min(first + read_piece, work.end())};
  }
};

}  // namespace verbena::engine
