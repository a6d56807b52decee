#pragma once

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fixtures.hpp"

namespace verbena::verbs_test {

/// A forked child, and a socket to it. It must end without a failure, or by the signal named.
class Child {
 public:
  explicit Child(const std::function<void(const Child& parent)>& body, int last_signal = 0)
      : last_signal_(last_signal) {
    int sockets[2];
    must(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets));
    std::fflush(nullptr);
    id_ = fork();
    socket_ = sockets[id_ == 0];
    close(sockets[id_ != 0]);
    if (id_ != 0) return;
    EXPECT_NO_THROW(body(*this));
    std::exit(testing::Test::HasFailure() ? 1 : 0);
  }
  Child(const Child&) = delete;
  ~Child() {
    close(socket_);
    int status = -1;
    waitpid(id_, &status, 0);
    EXPECT_EQ(status, last_signal_);
  }

  pid_t id() const { return id_; }
  /// Both sides call it, so it is a barrier too.
  Target exchange(Target own_target = {}) const {
    send(socket_, &own_target, sizeof own_target, MSG_NOSIGNAL);
    must(recv(socket_, &own_target, sizeof own_target, 0) > 0 ? 0 : EPIPE, "hearing from the other process");
    return own_target;
  }
  Target connect(const End& end, const Connection& connection = {}) const {
    const Target peer = exchange(end.target());
    end.connect(peer.number, connection);
    exchange();
    return peer;
  }

 private:
  int last_signal_;
  pid_t id_;
  int socket_;
};

}  // namespace verbena::verbs_test
