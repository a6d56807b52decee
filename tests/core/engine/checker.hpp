#pragma once

#include <cstdint>
#include <deque>
#include <stdexcept>
#include <vector>

#include "endpoint.hpp"

namespace verbena::engine {

struct Violation : std::runtime_error {
  using runtime_error::runtime_error;
};

/// One request as it was posted. Bytes are never 0 or kPoison, so memory tells whether they have landed.
struct Operation {
  Verb verb = Verb::kSend;
  bool signalled = false;
  bool overlaps = false;  ///< Its target is shared with other requests. Otherwise it is used only once.
  uint64_t local = 0;
  uint64_t remote = 0;
  std::vector<std::byte> bytes;  ///< What it sends, or must fetch.

  bool takes_receive() const { return verb >= Verb::kWriteImmediate && verb <= Verb::kSendImmediate; }
};

/// Watches one direction of an RC connection as a program would, and throws a Violation at a wrong byte, a
/// wrong order, or a write to memory that the program has been given back.
class Checker {
 public:
  static constexpr std::byte kPoison{0xff};

  Checker(Endpoint& requester, Endpoint& responder) : requester_(requester), responder_(responder) {}

  /// Requests have their count as id and as immediate data; receives have their address as id.
  void note_posted(Operation operation) { operations_.push_back(std::move(operation)); }
  size_t posted() const { return operations_.size(); }
  size_t completed() const { return completed_; }
  bool settled() const { return completed_ == posted() && next_message() == posted(); }

  void check();
  /// Once the network is empty.
  void check_given_back() const;

 private:
  struct Range {
    const std::byte* start;
    size_t length;
  };

  void check_receive(const Completion& completion);
  void check_visibility();
  void check_completion(const Completion& completion);
  size_t next_message() const;
  void take_back(std::byte* start, const Operation& operation, bool compare, const char* what);

  Endpoint& requester_;
  Endpoint& responder_;
  std::deque<Operation> operations_;
  size_t completed_ = 0;
  size_t received_ = 0;  ///< Past the last request whose receive has completed.
  size_t landed_ = 0;    ///< All WRITEs before it have been seen in place.
  std::vector<Range> given_back_;
};

}  // namespace verbena::engine
