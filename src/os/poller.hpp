#pragma once

#include "core/base/result.hpp"
#include "os/descriptor.hpp"

namespace verbena::os {

class Watcher {
 public:
  /// Its descriptor can be read, or has been hung up on.
  virtual void handle_input() = 0;

 protected:
  ~Watcher() = default;
};

/// An epoll set.
class Poller {
 public:
  static Result<Poller> open();

  /// Readable while some member is.
  int descriptor() const { return epoll_.get(); }
  Result<> add(const Descriptor& member, Watcher& watcher);
  /// Closing is not enough, since a child that has not yet called exec keeps a descriptor in the set.
  void remove(const Descriptor& member);
  /// Calls some of the watchers that have input, without waiting. None may destroy a watcher.
  void dispatch();

 private:
  Descriptor epoll_;
};

}  // namespace verbena::os
