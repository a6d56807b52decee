#pragma once

#include <cerrno>

namespace verbena::os {

/// Puts errno back as it was.
class SavedErrno {
 public:
  SavedErrno() = default;
  SavedErrno(const SavedErrno&) = delete;
  SavedErrno& operator=(const SavedErrno&) = delete;
  ~SavedErrno() { errno = saved_; }

 private:
  int saved_ = errno;
};

}  // namespace verbena::os
