#include "nic/link/notices.hpp"

#include <fcntl.h>
#include <unistd.h>

namespace verbena::nic::link {
namespace {

constexpr uint64_t kNoticesVersion = 1;
constexpr unsigned kValueBits = 24;

struct flock lock_on(short type, Notices::Topic topic, uint32_t first, uint32_t count) {
  return {.l_type = type,
          .l_whence = SEEK_SET,
          .l_start = static_cast<off_t>(static_cast<uint64_t>(topic) << kValueBits | first),
          .l_len = count};
}

std::optional<uint32_t> find_between(const os::Descriptor& file, Notices::Topic topic, uint32_t first,
                                     uint32_t end) {
  struct flock probe = lock_on(F_WRLCK, topic, first, end - first);
  const off_t start = probe.l_start;
  if (first >= end || fcntl(file.get(), F_OFD_GETLK, &probe) != 0) return std::nullopt;
  if (probe.l_type == F_UNLCK || probe.l_start < start) return std::nullopt;
  return first + (probe.l_start - start);
}

}  // namespace

Result<Notices> Notices::open() {
  Notices notices;
  notices.user_ = geteuid();
  for (os::Descriptor* file : {&notices.writer_, &notices.reader_}) {
    auto opened = os::adopt(::open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC),
                            "open the network namespace under /proc");
    if (!opened) return failure_of(opened);
    *file = std::move(*opened);
  }
  return notices;
}

Notices::Topic Notices::topic(std::string_view name, const wire::Address& address, uint64_t number) const {
  uint64_t hash = kNoticesVersion;
  const auto mix = [&](uint64_t word) {
    hash = (hash ^ word) * 0x9e3779b97f4a7c15;
    hash = (hash ^ hash >> 32) * 0xd6e8feb86659fd93;
    hash ^= hash >> 32;
  };
  mix(user_);
  for (const char letter : name) mix(letter);
  for (const std::byte byte : address.bytes) mix(static_cast<uint64_t>(byte));
  mix(number);
  return Topic(hash >> (kValueBits + 1));
}

Result<> Notices::post(Topic topic, uint32_t value) {
  const struct flock notice = lock_on(F_RDLCK, topic, value, 1);
  if (fcntl(writer_.get(), F_OFD_SETLK, &notice) == 0) return {};
  return os::system_failure("put a lock on the network namespace");
}

void Notices::withdraw(Topic topic, uint32_t value) {
  const struct flock notice = lock_on(F_UNLCK, topic, value, 1);
  fcntl(writer_.get(), F_OFD_SETLK, &notice);
}

std::optional<uint32_t> Notices::find(Topic topic) const {
  return find_between(reader_, topic, 0, kMaxValue + 1);
}

std::optional<uint32_t> Notices::find_foreign(Topic topic) const {
  return find_between(writer_, topic, 0, kMaxValue + 1);
}

std::vector<uint32_t> Notices::list(Topic topic) const {
  std::vector<uint32_t> values;
  // The kernel names any one lock in a range, so narrow the range until that is the lowest.
  for (uint32_t first = 0; auto lowest = find_between(reader_, topic, first, kMaxValue + 1);) {
    while (const auto lower = find_between(reader_, topic, first, *lowest)) lowest = lower;
    values.push_back(*lowest);
    first = *lowest + 1;
  }
  return values;
}

}  // namespace verbena::nic::link
