#include "sim/report/interruption.hpp"

#include <atomic>
#include <csignal>
#include <cstdio>

#include "os/clock.hpp"

namespace verbena::sim {
namespace {

std::atomic<int> noted_signal = 0;
std::atomic<Time> noted_time;

void end_by(int number) {
  std::signal(number, SIG_DFL);
  std::raise(number);
}

void note_signal(int number) {
  // One request may come twice: timeout(1) signals both the process and its group.
  constexpr Duration kSameRequest = std::chrono::milliseconds(500);
  if (noted_signal == 0) {
    noted_time = os::now();
    noted_signal = number;
  } else if (os::now() - noted_time.load() > kSameRequest) {
    end_by(number);
  }
}

}  // namespace

void catch_interruptions() {
  for (const int number : {SIGINT, SIGTERM}) std::signal(number, note_signal);
}

bool is_interrupted() { return noted_signal != 0; }

void end_if_interrupted() {
  if (!is_interrupted()) return;
  std::fflush(stdout);
  end_by(noted_signal);
}

}  // namespace verbena::sim
