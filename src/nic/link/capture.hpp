#pragma once

#include <memory>
#include <string>

#include "core/base/result.hpp"
#include "core/wire/icrc.hpp"
#include "os/descriptor.hpp"

namespace verbena::nic::link {

/// Writes packets to a pcap file, as the Ethernet frames that would carry them.
///
/// It appends whole records, so a program and its children can share one file. Whoever wants a fresh
/// capture empties the file first.
class Capture {
 public:
  static Result<std::unique_ptr<Capture>> open(const std::string& path);
  ~Capture() { flush(); }

  /// A packet or a burst. A payload that is absent or cannot be read is recorded as zeros.
  void record(const wire::Packet& packet);
  /// If the file cannot be written, it says so once on standard error and the capture ends.
  void flush();
  /// In a forked child: what waits is the parent's to write.
  void abandon() { pending_.clear(); }

 private:
  Capture() = default;

  std::string path_;
  os::Descriptor file_;
  std::string pending_;
  wire::Icrc icrc_;
};

}  // namespace verbena::nic::link
