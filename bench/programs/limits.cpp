// limits TEST: what the machine can do without Verbena, as JSON.

#include <netinet/udp.h>
#include <sys/eventfd.h>

#include <array>
#include <atomic>
#include <cstring>
#include <thread>
#include <vector>

#include "core/base/statistics.hpp"
#include "core/wire/socket_address.hpp"
#include "nic/link/addresses.hpp"
#include "os/clock.hpp"
#include "os/descriptor.hpp"
#include "wake_ups.hpp"

namespace verbena {
namespace {

constexpr Duration kRunTime = std::chrono::milliseconds(400);

/// `step` returns how many bytes it moved.
template <typename Step>
void print_bandwidth(Step step) {
  const Time start = os::now();
  double bytes = 0;
  while (os::now() < start + kRunTime) bytes += static_cast<double>(step());
  fmt::print("{{\"GB/s\": {}}}\n", bytes / static_cast<double>((os::now() - start).count()));
}

/// `step` makes so many round trips.
template <typename Step>
void print_latency(int round_trips, Step step) {
  Histogram times;
  for (Time last = os::now(), end = last + kRunTime; last < end;) {
    step();
    const Time before = std::exchange(last, os::now());
    times.add(last - before);
  }
  fmt::print("{{\"us\": {}}}\n", times.percentile_us(0.5) / 2 / round_trips);
}

template <typename Step>
std::jthread repeat_in_thread(Step step) {
  return std::jthread([step](const std::stop_token& stop) {
    while (!stop.stop_requested()) step();
  });
}

void measure_memcpy() {
  // Zen 3 copies 15 times more slowly to a place just after the source's in its page, as two mallocs give.
  alignas(4096) static std::array<char, 64 << 10> from;
  alignas(4096) static std::array<char, 64 << 10> to;
  from.fill(1);
  print_bandwidth([&] {
    std::memcpy(to.data(), from.data(), from.size());
    asm volatile("" : : "r"(to.data()) : "memory");
    return from.size();
  });
}

void measure_cache_line() {
  constexpr int kRoundTrips = 100;
  alignas(128) static std::atomic<bool> ball;
  const auto partner = repeat_in_thread([] {
    if (ball.load(std::memory_order_acquire)) ball.store(false, std::memory_order_release);
  });
  print_latency(kRoundTrips, [] {
    for (int trip = 0; trip < kRoundTrips; ++trip) {
      ball.store(true, std::memory_order_release);
      while (ball.load(std::memory_order_acquire)) {
      }
    }
  });
}

/// Two processes that wake each other in turn.
void measure_eventfd() {
  constexpr int kRoundTrips = 20'000;
  const int there = eventfd(0, 0);
  const int back = eventfd(0, 0);
  eventfd_t count = 0;
  const pid_t partner = fork();
  if (partner == 0) {
    for (int trip = 0; trip < kRoundTrips && eventfd_read(there, &count) == 0; ++trip) eventfd_write(back, 1);
    _exit(0);
  }
  Histogram times;
  for (int trip = 0; trip < kRoundTrips; ++trip) {
    const Time start = os::now();
    eventfd_write(there, 1);
    eventfd_read(back, &count);
    times.add(os::now() - start);
  }
  waitpid(partner, nullptr, 0);
  const double cpu = bench::cpu_microseconds(RUSAGE_SELF) + bench::cpu_microseconds(RUSAGE_CHILDREN);
  fmt::print("{{\"us\": {}, \"cpu_us\": {}}}\n", times.percentile_us(0.5) / 2, cpu / 2 / kRoundTrips);
}

void measure_rare_eventfd() {
  const int bell = eventfd(0, EFD_SEMAPHORE);
  bench::RareMessages messages;
  eventfd_t count = 0;
  const pid_t receiver = fork();
  if (receiver == 0) {
    messages.receive([&] { eventfd_read(bell, &count); });
    _exit(0);
  }
  messages.send([&] { eventfd_write(bell, 1); }, receiver);
}

struct BareSocket {
  BareSocket() {
    socklen_t size = name.size();
    if (bind(socket.get(), &name.any, size) != 0 || getsockname(socket.get(), &name.any, &size) != 0) {
      std::perror("limits: cannot bind a UDP socket");
      std::exit(1);
    }
  }
  void set(int level, int option, int value) const {
    setsockopt(socket.get(), level, option, &value, sizeof value);
  }
  void send_to(const BareSocket& peer, size_t bytes) {
    sendto(socket.get(), buffer.data(), bytes, 0, &peer.name.any, peer.name.size());
  }
  size_t receive() { return std::max<ssize_t>(recv(socket.get(), buffer.data(), buffer.size(), 0), 0); }

  os::Descriptor socket{::socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK, 0)};
  wire::SocketAddress name{nic::link::kLoopback4, 0};
  std::vector<char> buffer = std::vector<char>(64 << 10);
};

void measure_udp_latency() {
  BareSocket near;
  BareSocket far;
  const auto echo = repeat_in_thread([&] {
    if (const size_t bytes = far.receive()) far.send_to(near, bytes);
  });
  print_latency(1, [&] {
    near.send_to(far, 8);
    while (near.receive() == 0) {
    }
  });
}

void measure_udp_bandwidth() {
  constexpr int kSegment = 4096;
  BareSocket sender;
  BareSocket receiver;
  sender.set(SOL_UDP, UDP_SEGMENT, kSegment);
  receiver.set(SOL_UDP, UDP_GRO, 1);
  receiver.set(SOL_SOCKET, SO_RCVBUF, 4 << 20);
  const auto flood = repeat_in_thread([&] { sender.send_to(receiver, 15 * kSegment); });
  print_bandwidth([&] { return receiver.receive(); });
}

}  // namespace
}  // namespace verbena

int main(int count, char** words) {
  const std::pair<std::string_view, void (*)()> tests[] = {
      {"memcpy", verbena::measure_memcpy},           {"cache-line", verbena::measure_cache_line},
      {"udp-latency", verbena::measure_udp_latency}, {"udp-bandwidth", verbena::measure_udp_bandwidth},
      {"eventfd", verbena::measure_eventfd},         {"rare-eventfd", verbena::measure_rare_eventfd}};
  for (const auto& [name, measure] : tests) {
    if (count != 2 || name != words[1]) continue;
    measure();
    return 0;
  }
  std::fputs("usage: limits memcpy|cache-line|udp-latency|udp-bandwidth|eventfd|rare-eventfd\n", stderr);
  return 2;
}
