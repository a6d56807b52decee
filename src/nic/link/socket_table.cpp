#include "nic/link/socket_table.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include <array>
#include <bit>
#include <cstdio>

#include "os/descriptor.hpp"

namespace verbena::nic::link {
namespace {

/// An address is written as words of 32 bits in the host's byte order.
std::optional<BoundSocket> parse_socket(const std::string& line) {
  std::array<char, 33> digits{};
  unsigned state = 0;
  BoundSocket socket;
  // NOLINTBEGIN(cert-err34-c): the kernel writes these numbers
  if (std::sscanf(line.c_str(), "%*u: %32[0-9A-F]:%hx %*s %x %*s %*s %*s %u", digits.data(), &socket.port,
                  &state, &socket.user) != 4) {
    return std::nullopt;
  }
  std::array<uint32_t, 4> words{};
  const int count = std::sscanf(digits.data(), "%8x%8x%8x%8x", words.data(), &words[1], &words[2], &words[3]);
  // NOLINTEND(cert-err34-c)
  socket.address =
      count == 1 ? wire::Address::from_ipv4(ntohl(words[0])) : std::bit_cast<wire::Address>(words);
  socket.listens = state == TCP_LISTEN;
  return socket;
}

}  // namespace

Result<std::vector<BoundSocket>> list_sockets(std::string_view protocol) {
  const std::string path = fmt::format("/proc/thread-self/net/{}", protocol);
  auto table = os::read_file(path);
  if (!table) return failure_of(table);
  *table += os::read_file(path + '6').value_or("");
  std::vector<BoundSocket> sockets;
  for (size_t start = 0, end = 0; (end = table->find('\n', start)) != std::string::npos; start = end + 1) {
    if (const auto socket = parse_socket(table->substr(start, end - start))) sockets.push_back(*socket);
  }
  return sockets;
}

}  // namespace verbena::nic::link
