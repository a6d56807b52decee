#pragma once

#include <span>
#include <string>

#include "core/base/counters.hpp"
#include "os/descriptor.hpp"

namespace verbena::nic::status {

/// The file of --counters: a flat JSON object, to which each process of a job adds its own. It is opened with
/// the device, so the process may change its user or its folder meanwhile.
class CountersFile {
 public:
  static Result<CountersFile> open(const std::string& path);

  /// Sums, or for a peak takes the larger. A pipe, or a file with other text in it, gets an object at its
  /// end.
  Result<> add(std::span<const CounterValue> counters) const;

 private:
  CountersFile(std::string path, os::Descriptor file) : path_(std::move(path)), file_(std::move(file)) {}

  std::string path_;
  os::Descriptor file_;
};

}  // namespace verbena::nic::status
