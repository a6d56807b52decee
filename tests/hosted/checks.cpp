// Runs on a simulated host, and checks one part of what a program expects of Linux, in virtual time.
#include <arpa/inet.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <unistd.h>
#include <x86intrin.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#define CHECK(condition) ((condition) ? void() : report_failure(#condition, __LINE__))

namespace {

using namespace std::chrono_literals;

[[noreturn]] void report_failure(const char* condition, int line) {
  std::printf("line %d: %s does not hold (errno %d)\n", line, condition, errno);
  _exit(1);
}

double seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

/// The work takes this long, and at most a millisecond more.
template <typename Work>
bool takes(double expected, Work work) {
  const double start = seconds();
  work();
  const double taken = seconds() - start;
  return taken >= expected - 1e-5 && taken < expected + 1e-3;
}

volatile sig_atomic_t signals_seen = 0;

void count_signal(int number, int flags) {
  struct sigaction action {};
  action.sa_handler = [](int) { signals_seen = signals_seen + 1; };
  action.sa_flags = flags;
  sigaction(number, &action, nullptr);
}

void check_clocks() {
  CHECK(seconds() > 1);
  const time_t date = time(nullptr);
  const uint64_t cycles = __rdtsc();
  CHECK(takes(3600, [] { sleep(3600); }));
  CHECK(time(nullptr) - date == 3600 && (__rdtsc() - cycles) / 1'000'000 == 3'600'000);
  CHECK(takes(0.25, [] { poll(nullptr, 0, 250); }));
  CHECK(takes(2, [] { std::this_thread::sleep_until(std::chrono::system_clock::now() + 2s); }));
  for (const double end = seconds() + 2; seconds() < end;) {
  }
}

void check_timers() {
  count_signal(SIGALRM, 0);
  alarm(5);
  CHECK(takes(5, pause) && signals_seen == 1);

  const int timer = timerfd_create(CLOCK_MONOTONIC, 0);
  const itimerspec each_second{{1, 0}, {1, 0}};
  timerfd_settime(timer, 0, &each_second, nullptr);
  const int set = epoll_create1(0);
  epoll_event event{.events = EPOLLIN};
  epoll_ctl(set, EPOLL_CTL_ADD, timer, &event);
  CHECK(takes(1, [&] { CHECK(epoll_wait(set, &event, 1, -1) == 1); }));
  usleep(2'500'000);
  uint64_t expiries = 0;
  CHECK(read(timer, &expiries, sizeof expiries) == sizeof expiries && expiries == 3);
}

void check_signals() {
  int ends[2];
  CHECK(pipe(ends) == 0);
  for (const int flags : {0, int{SA_RESTART}}) {
    count_signal(SIGUSR1, flags);
    std::jthread sender([&, target = pthread_self()] {
      sleep(1);
      pthread_kill(target, SIGUSR1);
      sleep(1);
      CHECK(write(ends[1], "x", 1) == 1);
    });
    char byte = 0;
    if (flags == 0) CHECK(read(ends[0], &byte, 1) == -1 && errno == EINTR);
    CHECK(read(ends[0], &byte, 1) == 1);
  }
  CHECK(signals_seen == 2);

  pthread_t sleeper{};
  pthread_create(
      &sleeper, nullptr, [](void*) -> void* { return pause(), nullptr; }, nullptr);
  sleep(1);
  void* result = nullptr;
  CHECK(pthread_cancel(sleeper) == 0 && pthread_join(sleeper, &result) == 0 && result == PTHREAD_CANCELED);

  // The program's own handler of faults, beside ours for the cycle counter.
  static auto* page = static_cast<char*>(mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  signal(SIGSEGV, [](int) { mprotect(page, 1, PROT_READ | PROT_WRITE); });
  *static_cast<volatile char*>(page) = 1;
  CHECK(__rdtsc() != 0 && *page == 1);
  CHECK(kill(1, 0) == -1 && errno == ESRCH);
}

void check_processes() {
  int ends[2];
  CHECK(pipe(ends) == 0);
  auto* gate = static_cast<sem_t*>(
      mmap(nullptr, sizeof(sem_t), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  sem_init(gate, 1, 0);
  std::vector<char> bytes(1 << 20);
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child == 0) {
    CHECK(getppid() == parent && sem_wait(gate) == 0);
    CHECK(write(ends[1], bytes.data(), bytes.size()) == static_cast<ssize_t>(bytes.size()));
    close(ends[1]);
    for (;;) pause();
  }
  close(ends[1]);
  sleep(1);
  sem_post(gate);
  size_t total = 0;
  for (ssize_t count = 0; (count = read(ends[0], bytes.data(), 1000)) > 0;) total += count;
  int status = 0;
  CHECK(total == bytes.size() && kill(child, SIGTERM) == 0 && waitpid(child, &status, 0) == child);
  CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM);
  const double start = seconds();
  CHECK(WEXITSTATUS(system("timeout 7 env -i /bin/sleep 100")) == 124);
  CHECK(seconds() - start > 7 && seconds() - start < 7.1);
}

std::string text_of(const sockaddr_in& address) { return inet_ntoa(address.sin_addr); }

/// Hosts 0 and 1 listen on the same port, and each sends the other its name.
void check_sockets() {
  char name[16] = {};
  gethostname(name, sizeof name);
  const bool is_first = std::strcmp(name, "host0") == 0;
  std::map<std::string, std::string> addresses;
  ifaddrs* list = nullptr;
  CHECK(getifaddrs(&list) == 0);
  for (const ifaddrs* one = list; one != nullptr; one = one->ifa_next) {
    if (one->ifa_addr->sa_family == AF_INET)
      addresses[one->ifa_name] = text_of(*reinterpret_cast<sockaddr_in*>(one->ifa_addr));
  }
  CHECK(addresses.size() == 2 && addresses["eth0"] == (is_first ? "11.0.0.1" : "11.0.1.1"));

  sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(80)};
  auto* any = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  CHECK(bind(listener, any, size) == 0 && listen(listener, 1) == 0);
  CHECK(bind(socket(AF_INET, SOCK_STREAM, 0), any, size) == -1 && errno == EADDRINUSE);
  const int datagrams = socket(AF_INET, SOCK_DGRAM, 0);
  CHECK(bind(datagrams, any, size) == 0);
  sleep(1);

  addrinfo* other = nullptr;
  CHECK(getaddrinfo(is_first ? "host1" : "host0", "80", nullptr, &other) == 0);
  const int out = socket(AF_INET, SOCK_STREAM, 0);
  CHECK(connect(out, other->ai_addr, other->ai_addrlen) == 0 && write(out, name, 6) == 6);
  CHECK(sendto(datagrams, name, 6, 0, other->ai_addr, other->ai_addrlen) == 6);
  char heard[6];
  const int in = accept(listener, any, &size);
  CHECK(text_of(address) == (is_first ? "11.0.1.1" : "11.0.0.1"));
  CHECK(recv(in, heard, 6, MSG_WAITALL) == 6 && heard[4] == (is_first ? '1' : '0'));
  CHECK(recvfrom(datagrams, heard, 6, 0, any, &size) == 6 && ntohs(address.sin_port) == 80);
}

/// The test has a real listener on this port.
void check_isolation() {
  sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(7777), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* any = reinterpret_cast<sockaddr*>(&address);
  CHECK(connect(socket(AF_INET, SOCK_STREAM, 0), any, sizeof address) == -1 && errno == ECONNREFUSED);
  inet_aton("192.0.2.1", &address.sin_addr);
  CHECK(connect(socket(AF_INET, SOCK_STREAM, 0), any, sizeof address) == -1 && errno == ENETUNREACH);
  CHECK(socket(AF_INET6, SOCK_STREAM, 0) == -1 && socket(AF_PACKET, SOCK_RAW, 0) == -1 &&
        errno == EAFNOSUPPORT);
}

void check_spins() {
  static std::atomic<int> stage = 0;
  const std::jthread setter([] {
    for (int step = 0; step < 2; ++step) {
      usleep(1000);
      ++stage;
    }
  });
  // A loop that changes only memory is no spin, so the other thread cannot overtake it.
  static volatile uint64_t count = 0;
  CHECK(takes(0, [] {
    while (count < 30'000'000) count = count + 1;
  }));
  CHECK(stage == 0);
  while (stage == 0) {
  }
  CHECK(stage == 1);
  while (stage == 1) count = count + 1;
}

/// Prints all that could differ between two runs.
void show_race() {
  std::string order;
  std::mutex lock;
  std::vector<std::jthread> threads;
  for (const char letter : {'a', 'b', 'c', 'd'}) {
    threads.emplace_back([&, letter] {
      for (int round = 0; round < 10; ++round, usleep(10)) {
        const std::lock_guard guard(lock);
        order += letter;
        sched_yield();
      }
    });
  }
  threads.clear();
  unsigned random[2] = {};
  CHECK(getrandom(random, 4, 0) == 4 && read(open("/dev/urandom", O_RDONLY), &random[1], 4) == 4);
  std::printf("order %s\nrandom %x %x\nid %d, stack %p, cycles %llu\n", order.c_str(), random[0], random[1],
              getpid(), static_cast<void*>(&order), __rdtsc());
}

}  // namespace

int main(int /*count*/, char** words) {
  const std::map<std::string, void (*)()> checks = {
      {"clocks", check_clocks},       {"timers", check_timers},   {"signals", check_signals},
      {"processes", check_processes}, {"sockets", check_sockets}, {"isolation", check_isolation},
      {"spins", check_spins},         {"race", show_race}};
  checks.at(words[1])();
  std::puts("right");
}
