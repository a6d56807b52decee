#pragma once

#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <array>
#include <thread>

#include "core/base/statistics.hpp"
#include "os/clock.hpp"

namespace verbena::bench {

inline double cpu_microseconds(int who) {
  rusage usage{};
  getrusage(who, &usage);
  return static_cast<double>((usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1'000'000 +
                             usage.ru_utime.tv_usec + usage.ru_stime.tv_usec);
}

/// Times messages that come so seldom that their receiver sleeps. Make it before the fork.
class RareMessages {
 public:
  template <typename Receive>
  void receive(Receive receive_one) {
    const double before = cpu_microseconds(RUSAGE_SELF);
    for (Time& time : shared_->received_at) {
      receive_one();
      time = os::now();
    }
    shared_->receiver_cpu = cpu_microseconds(RUSAGE_SELF) - before;
  }

  /// Prints the figures as JSON once the receiver has ended.
  template <typename Send>
  void send(Send send_one, pid_t receiver) {
    std::array<Time, kMessages> sent_at;
    const double before = cpu_microseconds(RUSAGE_SELF);
    for (Time& time : sent_at) {
      std::this_thread::sleep_for(std::chrono::microseconds(300));
      time = os::now();
      send_one();
    }
    const double cpu = cpu_microseconds(RUSAGE_SELF) - before;
    waitpid(receiver, nullptr, 0);
    Histogram times;
    for (size_t i = 0; i < kMessages; ++i) times.add(shared_->received_at[i] - sent_at[i]);
    fmt::print("{{\"us\": {}, \"cpu_us\": {}}}\n", times.percentile_us(0.5),
               (cpu + shared_->receiver_cpu) / kMessages);
  }

 private:
  static constexpr size_t kMessages = 2000;
  struct Shared {
    std::array<Time, kMessages> received_at;
    double receiver_cpu;
  };

  Shared* shared_ = static_cast<Shared*>(
      mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
};

}  // namespace verbena::bench
