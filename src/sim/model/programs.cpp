#include "sim/model/programs.hpp"

#include <algorithm>
#include <bit>

#include "sim/model/checks.hpp"
#include "sim/model/scenario.hpp"

namespace verbena::sim {

Result<> check_program(const Topology& topology, const Program& program) {
  Checks checks;
  checks.range("a program's start", program.start, {}, kMaxTime);
  checks.range("a program's priority", program.priority, 0, kPriorities - 1);
  if (program.command.find('\0') != std::string::npos) return fail("a command cannot hold a null character");
  std::vector<uint32_t> ports(topology.nodes.size());
  for (const Link& link : topology.links) {
    for (const NodeId end : {link.a, link.b}) ++ports[end];
  }
  std::vector<bool> named(topology.nodes.size());
  for (const NodeId host : program.hosts) {
    if (auto valid = check_host(topology, host); !valid) return valid;
    if (named[host]) return fail("host {} is named twice; give a second program an entry of its own", host);
    named[host] = true;
    if (ports[host] == 0 || ports[host] > kMaxProgramPorts) {
      return fail("host {} has {} links, and one with programs needs 1 to {}", host, ports[host],
                  kMaxProgramPorts);
    }
  }
  return checks.result();
}

Result<> check_program_mtu(uint32_t mtu) {
  if (std::has_single_bit(mtu) && mtu >= 256 && mtu <= 4096) return {};
  return fail("with programs the MTU must be one that verbs can name: 256, 512, 1024, 2048 or 4096, not {}",
              mtu);
}

}  // namespace verbena::sim
