#include "hosted/runner/run_folder.hpp"

#include <sys/stat.h>

#include <cstdlib>
#include <sstream>

#include "os/descriptor.hpp"

namespace verbena::hosted {
namespace {

std::string hosts_file(const sim::Topology& topology) {
  std::string text = "127.0.0.1 localhost\n";
  for (const sim::NodeId host : topology.hosts())
    text += fmt::format("{} host{}\n", to_string(sim::address_of(host)), host);
  return text;
}

/// Programs take the speed of the cycle counter from here, or from the end of the model's name.
std::string with_virtual_speed(const std::string& processors) {
  std::string text;
  std::istringstream lines(processors);
  for (std::string line; std::getline(lines, line); text += line + '\n') {
    if (line.starts_with("cpu MHz")) line = "cpu MHz\t\t: 1000.000";
    if (line.starts_with("bogomips")) line = "bogomips\t: 2000.00";
    if (line.starts_with("model name")) line = "model name\t: Simulated processor @ 1.00GHz";
  }
  return text;
}

}  // namespace

RunFolder::~RunFolder() {
  std::error_code ignored;
  if (!path_.empty()) std::filesystem::remove_all(path_, ignored);
}

Result<> RunFolder::create(const sim::Topology& topology) {
  const char* temporary = std::getenv("TMPDIR");
  std::string name =
      fmt::format("{}/verbena-sim.XXXXXX", temporary != nullptr && *temporary != '\0' ? temporary : "/tmp");
  if (mkdtemp(name.data()) == nullptr) return os::system_failure("make the folder " + name);
  path_ = name;
  for (const char* folder : {"tmp", "shm", "programs"}) {
    if (mkdir((path_ / folder).c_str(), S_IRWXU) != 0) return os::system_failure("make a folder in " + name);
  }
  return os::read_file("/proc/cpuinfo")
      .and_then([&](const std::string& real) {
        return os::write_file(path_ / "cpuinfo", with_virtual_speed(real));
      })
      .and_then([&] { return os::write_file(path_ / "hosts", hosts_file(topology)); })
      .and_then([&] {
        return os::write_file(path_ / "nsswitch.conf", "passwd: files\ngroup: files\nhosts: files\n");
      });
}

}  // namespace verbena::hosted
