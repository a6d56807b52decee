#pragma once

#include <array>
#include <string>
#include <vector>

#include "hosted/exchange/exchange.hpp"
#include "hosted/runner/processor.hpp"
#include "hosted/runner/programs.hpp"
#include "hosted/runner/run_folder.hpp"
#include "os/descriptor.hpp"
#include "os/mapping.hpp"

namespace verbena::hosted {

inline constexpr const char* kLibraryName = "libibverbs.so.1";
inline std::filesystem::path library_folder(const std::filesystem::path& installation) {
  return installation / "lib/verbena/hosted";
}

/// Holds what every process of a run inherits, and starts the first one of each program. Destroying it kills
/// whatever is left of them.
class Launcher {
 public:
  Result<> open(const sim::Scenario& scenario, const std::filesystem::path& installation);
  Exchange& exchange() const { return *static_cast<Exchange*>(shared_.get()); }
  const std::filesystem::path& folder() const { return folder_.path(); }

  /// The process has the turn from its start.
  Result<pid_t> start(const std::string& command, const std::filesystem::path& output) const;

 private:
  Result<> open_descriptors(const std::filesystem::path& installation);
  void describe_run(const sim::Scenario& scenario);
  [[noreturn]] void become_shell(const char* command, int output, char** variables) const;

  RunFolder folder_;
  /// From kLibraryDescriptor on.
  std::array<os::Descriptor, kLifelineDescriptor - kLibraryDescriptor + 1> inherited_;
  os::Descriptor lifeline_;
  os::Mapping shared_;
  std::vector<std::string> environment_;
  SharedProcessor processor_;
};

}  // namespace verbena::hosted
