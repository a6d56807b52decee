#pragma once

#include <sched.h>

namespace verbena::hosted {

/// Makes switching between the calling thread and the programs cheap, for as long as it exists.
///
/// They all stay on one processor. The thread's cycle counter is trapped as theirs is, since otherwise each
/// switch writes a control register, which in a virtual machine takes longer than all the rest.
class SharedProcessor {
 public:
  SharedProcessor();
  SharedProcessor(const SharedProcessor&) = delete;
  SharedProcessor& operator=(const SharedProcessor&) = delete;
  ~SharedProcessor();

  /// The processors that the thread had before.
  const cpu_set_t& allowed() const { return allowed_; }

 private:
  cpu_set_t allowed_{};
  int processor_ = 0;
};

}  // namespace verbena::hosted
