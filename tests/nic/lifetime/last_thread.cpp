// The main thread leaves by pthread_exit, and another outlives it. With an argument, the device stays open.
#include <pthread.h>

#include <cstdio>
#include <thread>

#include "fixtures.hpp"

int main(int count, char** /*words*/) {
  static auto* volatile device = new verbena::verbs_test::Device;
  if (count == 1) delete device;
  std::thread([main_thread = pthread_self()] {
    pthread_join(main_thread, nullptr);
    std::puts("the last thread ends");
  }).detach();
  pthread_exit(nullptr);
}
