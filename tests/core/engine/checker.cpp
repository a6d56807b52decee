#include "checker.hpp"

#include <algorithm>
#include <cstring>

namespace verbena::engine {
namespace {

void require(bool holds, const char* what, size_t request) {
  if (!holds) throw Violation(fmt::format("request {}: {}", request, what));
}

bool is_watched_write(const Operation& operation) {
  return operation.verb <= Verb::kWriteImmediate && !operation.overlaps && !operation.bytes.empty();
}

}  // namespace

size_t Checker::next_message() const {
  size_t index = received_;
  while (index < posted() && !operations_[index].takes_receive()) ++index;
  return index;
}

void Checker::check() {
  while (const auto completion = take(responder_.received)) check_receive(*completion);
  check_visibility();
  while (const auto completion = take(requester_.sent)) check_completion(*completion);
}

void Checker::check_receive(const Completion& completion) {
  const size_t index = next_message();
  require(index < posted(), "a message came twice, or from nowhere", index);
  const Operation& operation = operations_[index];
  const bool writes = operation.verb == Verb::kWriteImmediate;
  const bool immediate = operation.verb != Verb::kSend;
  require(completion.status == Status::kSuccess, "its receive failed", index);
  require(completion.length == operation.bytes.size() &&
              (completion.kind == CompletionKind::kReceiveWriteImmediate) == writes &&
              ((completion.flags & kWithImmediate) != 0) == immediate &&
              (!immediate || completion.immediate == index),
          "its receive has the wrong fields", index);
  if (!writes) take_back(&responder_.memory[completion.id], operation, true, "a receive has wrong bytes");
  received_ = index + 1;
}

void Checker::check_visibility() {
  const auto shows = [&](const Operation& write, size_t offset) {
    return responder_.memory[write.remote + offset] != std::byte{0};
  };
  for (; landed_ < posted(); ++landed_) {
    const Operation& operation = operations_[landed_];
    if (is_watched_write(operation) && !shows(operation, operation.bytes.size() - 1)) break;
  }
  require(received_ <= landed_, "a later completion shows before its bytes", landed_);
  const size_t message = next_message();
  for (size_t index = std::min(landed_, message) + 1; index < posted(); ++index) {
    const Operation& operation = operations_[index];
    if (!is_watched_write(operation) || !shows(operation, 0)) continue;
    require(index <= landed_, "its bytes show before those of an earlier WRITE", index);
    require(index <= message || operation.takes_receive(), "its bytes show before an earlier completion",
            index);
  }
}

void Checker::check_completion(const Completion& completion) {
  const size_t index = completion.id;
  if (completion.status != Status::kSuccess) {
    throw Violation(fmt::format("request {} failed with {}", index, status_name(completion.status)));
  }
  require(index >= completed_ && index < posted(), "it completed twice", index);
  require(index < landed_ && index < next_message(), "it completed before it arrived", index);
  for (; completed_ <= index; ++completed_) {
    const Operation& operation = operations_[completed_];
    require(operation.signalled == (completed_ == index), "its completion is missing or unasked", completed_);
    take_back(&requester_.memory[operation.local], operation, operation.verb >= Verb::kRead,
              "a READ or an atomic operation fetched wrong bytes");
    if (is_watched_write(operation)) {
      take_back(&responder_.memory[operation.remote], operation, true, "a WRITE left wrong bytes");
    }
  }
}

void Checker::take_back(std::byte* start, const Operation& operation, bool compare, const char* what) {
  const size_t length = operation.bytes.size();
  if (length == 0) return;
  require(!compare || std::memcmp(start, operation.bytes.data(), length) == 0, what, completed_);
  std::fill_n(start, length, kPoison);
  given_back_.push_back({start, length});
}

void Checker::check_given_back() const {
  for (const Range& range : given_back_) {
    if (std::count(range.start, range.start + range.length, kPoison) !=
        std::ssize(std::span(range.start, range.length))) {
      throw Violation("memory was written after the program got it back");
    }
  }
}

}  // namespace verbena::engine
