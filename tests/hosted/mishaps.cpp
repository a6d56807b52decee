// Goes wrong on a simulated host, in the way that its argument names.
#include <infiniband/verbs.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>

namespace {

volatile uint64_t never_set = 0;

void poll_for_ever() {
  ibv_cq* queue = ibv_create_cq(ibv_open_device(ibv_get_device_list(nullptr)[0]), 1, nullptr, nullptr, 0);
  for (ibv_wc completion{}; ibv_poll_cq(queue, 1, &completion) == 0;) {
  }
}

void lock_twice() {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  for (;;) pthread_mutex_lock(&lock);
}

void spin() {
  while (never_set == 0) {
  }
}

void compute_for_ever() {
  for (;;)
    never_set = never_set % 2 == 0 ? never_set / 2 + 7 : never_set * 3 + 1 + (never_set < 100 ? 1U << 30 : 0);
}

void call_for_ever() {
  while (getppid() != 0) {
  }
}

}  // namespace

int main(int /*count*/, char** words) {
  const std::map<std::string, void (*)()> mishaps = {
      {"fault",
       [] { *reinterpret_cast<volatile int*>(never_set) = 1; }},  // NOLINT(performance-no-int-to-ptr)
      {"abort", std::abort},
      {"kill", [] { raise(SIGKILL); }},
      {"poll", poll_for_ever},
      {"lock", lock_twice},
      {"spin", spin},
      {"compute", compute_for_ever},
      {"call", call_for_ever},
      {"io_uring", [] { syscall(SYS_io_uring_setup, 1, nullptr); }}};
  std::puts("started");
  mishaps.at(words[1])();
}
