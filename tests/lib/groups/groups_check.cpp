// Uses libverbena's groups as a program would, through a switch on this host. Exits with 1 at the first
// surprise.
// With `wrong-digest`, it plays a `verbena cast send` whose digest is wrong instead. With `patient`, it only
// joins, however long the switch takes.

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <future>
#include <verbena/groups.hpp>

namespace {

using namespace std::chrono_literals;
using namespace verbena;

constexpr size_t kRegionBytes = 3 << 20;

void check(bool holds, int line = __builtin_LINE()) {
  if (!holds) throw std::logic_error("the check on line " + std::to_string(line) + " failed");
}

template <typename Call>
bool throws(std::errc code, Call call) {
  try {
    call();
  } catch (const Exception& error) {
    return error.code() == code;
  }
  return false;
}

GroupOptions named(const char* name) { return {.switch_host = "127.0.0.1", .group = "check", .name = name}; }

GroupReceiver admit_one(GroupSender& sender, const char* name, std::vector<std::byte>& region) {
  auto joining = std::async(std::launch::async, [&] { return GroupReceiver(named(name), region, 30s); });
  check(sender.admit(sender.members().size() + 1, 30s));
  return joining.get();
}

void check_groups() {
  std::vector<std::byte> source(kRegionBytes);
  std::ranges::generate(source, [count = 0U]() mutable { return static_cast<std::byte>(++count % 251); });
  std::vector<std::byte> early_region(kRegionBytes);
  std::vector<std::byte> late_region(1000);
  const auto part = std::span(source).subspan(7, 100);

  GroupSender sender(named("sender"), source);
  check(throws(std::errc::invalid_argument, [&] { sender.write(part, 0); }));
  check(throws(std::errc::connection_refused, [&] { GroupSender second(named("second"), source); }));
  check(!sender.admit(1, 1ms));

  // The member makes no call while this arrives.
  GroupReceiver early = admit_one(sender, "early", early_region);
  sender.wait(sender.write(source, 0));
  check(early_region == source && !early.receive(0s));

  GroupReceiver late = admit_one(sender, "late", late_region);
  check(throws(std::errc::invalid_argument, [&] { sender.write(part, 901); }));
  check(throws(std::errc::invalid_argument, [&] { sender.write(late_region, 0); }));
  sender.write(part, 900, 42);
  check(late.receive()->immediate == 42 && std::ranges::equal(std::span(late_region).subspan(900), part));
  early.mark(5);
  check(!sender.wait_for_mark(5, 10ms));

  std::vector<GroupDeparture> departures;
  sender.on_departure([&](const GroupDeparture& departure) { return departures.push_back(departure), true; });
  late.abort("tired");
  check(sender.wait_for_mark(5));
  check(departures.size() == 1 && departures[0].failed && departures[0].reason == "tired");
  check(departures[0].member.name == "late at 127.0.0.1" && sender.members().size() == 1);

  sender.write(part, 2000, 43);
  sender.close();
  check(early.receive()->immediate == 42 && early.receive()->immediate == 43);
  check(!early.receive() && early.ended());
  check(throws(std::errc::not_connected, [&] { sender.write(part, 0); }));
}

/// The switch takes no ping before it has welcomed its client.
void check_endless_patience() {
  const std::array<std::byte, 1> source{};
  GroupSender sender({.switch_host = "127.0.0.1", .group = "patient", .switch_timeout = kForever}, source);
  check(!sender.admit(1, 1ms));
}

void send_wrong_digest() {
  std::array<uint8_t, 16 + 64> chunk{'V', 'C', 1, 1, 0, 0, 0, 64};
  GroupSender sender({.switch_host = "127.0.0.1", .group = "test"}, std::as_bytes(std::span(chunk)));
  sender.admit(1);
  sender.write(std::as_bytes(std::span(chunk)), 0, 0);
  check(throws(std::errc{EHOSTDOWN}, [&] { sender.wait_for_mark(1); }));
}

}  // namespace

int main(int count, char** words) {
  try {
    const std::string_view part = count > 1 ? words[1] : "";
    if (part == "wrong-digest") {
      send_wrong_digest();
    } else if (part == "patient") {
      check_endless_patience();
    } else {
      check_groups();
    }
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
