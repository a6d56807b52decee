#include <sodium.h>

#include <csignal>

#include "core/base/units.hpp"
#include "tools/cast/transfer.hpp"
#include "tools/cli/group_options.hpp"

namespace verbena::tools {
namespace {

std::vector<Option> cast_options(std::vector<Option> own) {
  own.insert(own.end(), {{"--switch", "HOST", "Where `verbena switch` runs", true},
                         {"--group", "NAME", "The group to join", true},
                         {"--name", "NAME",
                          "What the others call this end (default: the host's name and the process id)"},
                         {"--device", "NAME", "The RDMA device (default: the one that reaches the switch)"},
                         {"--wait", "TIME", "How long the others may take to join (default: for ever)"},
                         {"--timeout", "TIME", "How long the transfer may stand still (default 60s)"}});
  return with_group_options(std::move(own));
}

Result<int> run_cast(const Arguments& arguments, const std::function<Result<>(const cast::Transfer&)>& act) {
  if (sodium_init() < 0) return fail("cannot start libsodium");
  // A limit on the size of files then fails the write, and the sender hears why.
  std::signal(SIGXFSZ, SIG_IGN);
  cast::Transfer transfer{.path = arguments.get("FILE").value_or(""),
                          .group = {.switch_host = arguments.get("--switch").value_or(""),
                                    .group = arguments.get("--group").value_or(""),
                                    .name = arguments.get("--name").value_or(""),
                                    .device = arguments.get("--device").value_or("")},
                          .quiet = arguments.flag("--quiet")};
  const auto read = first_failure({
      read_group_options(arguments, transfer.group.port, transfer.group.secret),
      arguments.read("--wait", transfer.wait, parse_duration),
      arguments.read("--timeout", transfer.timeout, parse_duration),
  });
  return read.and_then([&] { return act(transfer); }).map([] { return 0; });
}

Result<int> run_cast_send(const Arguments& arguments) {
  size_t members = 0;
  const auto counted = arguments.read("--members", members, count_within(1, UINT16_MAX));
  if (!counted) return failure_of(counted);
  return run_cast(arguments, [&](const cast::Transfer& transfer) {
    return cast::send_file(transfer, members, arguments.flag("--keep-going"));
  });
}

}  // namespace

Command cast_command() {
  const std::string details =
      "The ends may start in any order. Without RDMA hardware, start each under `verbena run`.\n"
      "On success each prints the file's BLAKE2b digest, as b2sum does.";
  return {.name = "cast",
          .summary = "Send one file to many hosts at once, through a multicast switch",
          .subcommands = {
              {.name = "send",
               .summary = "Send a file to the members of a group",
               .options = cast_options(
                   {{"FILE", "", "The file, or - for standard input", true},
                    {"--members", "N", "Start when this many have joined", true},
                    {"--keep-going", "", "If a member fails, finish for the others, then exit with 1"}}),
               .run = run_cast_send,
               .details = details},
              {.name = "receive",
               .summary = "Join a group, and store the file that its sender sends",
               .options = cast_options({{"FILE", "", "Made or replaced once the whole file has come", true}}),
               .run = [](const Arguments& arguments) { return run_cast(arguments, cast::receive_file); },
               .details = details}}};
}

}  // namespace verbena::tools
