#include "nic/status/counters_file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "nic/status/description.hpp"

namespace verbena::nic::status {
namespace {

constexpr off_t kLargestCountersFile = 1 << 16;

/// Null unless the file holds counters and nothing else.
nlohmann::ordered_json read_totals(int file) {
  struct stat status {};
  if (fstat(file, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size > kLargestCountersFile)
    return {};
  lseek(file, 0, SEEK_SET);
  auto totals = nlohmann::ordered_json::parse(os::read_all(file).value_or(""), nullptr, false);
  const auto is_count = [](const nlohmann::ordered_json& value) { return value.is_number_unsigned(); };
  if (!totals.contains("packets_sent") || !std::all_of(totals.begin(), totals.end(), is_count)) return {};
  return totals;
}

}  // namespace

Result<CountersFile> CountersFile::open(const std::string& path) {
  return os::adopt(::open(path.c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, DEFFILEMODE),
                   "write " + path)
      .map([&](os::Descriptor file) { return CountersFile(path, std::move(file)); });
}

Result<> CountersFile::add(std::span<const CounterValue> counters) const {
  while (flock(file_.get(), LOCK_EX) != 0 && errno == EINTR) {
  }
  nlohmann::ordered_json totals = read_totals(file_.get());
  const bool replaces = !totals.is_null();
  totals["version"] = kFormatVersion;
  for (const CounterValue& counter : counters) {
    const std::string name(counter.name);
    const uint64_t before = totals.value(name, uint64_t{0});
    totals[name] = name.ends_with("_peak") ? std::max(before, counter.value) : before + counter.value;
  }
  Result<> written;
  if ((replaces && ftruncate(file_.get(), 0) != 0) || !os::write_all(file_.get(), totals.dump(2) + '\n')) {
    written = os::system_failure("write " + path_);
  }
  flock(file_.get(), LOCK_UN);
  return written;
}

}  // namespace verbena::nic::status
