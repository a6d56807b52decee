#pragma once

#include <cerrno>
#include <cstring>

#include "nic/rdma_cm/service.hpp"

// The commands that librdmacm writes to /dev/infiniband/rdma_cm (<rdma/rdma_user_cm.h>, ABI 4).
namespace verbena::nic::rdma_cm {

/// One write. Older libraries know shorter structures, whose missing fields count as zero.
struct Request {
  rdma_ucm_cmd_hdr header{};
  std::span<const std::byte> body;

  template <typename Command>
  Command as() const {
    Command command{};
    std::memcpy(&command, body.data(), std::min(sizeof command, body.size()));
    return command;
  }
  template <typename Response>
  Result<> respond(uint64_t address, const Response& response) const {
    const size_t bytes = std::min<size_t>(sizeof response, header.out);
    if (runtime::guarded_copy(reinterpret_cast<void*>(address), &response, bytes)) return {};
    return refuse(EFAULT, "the response cannot be written at {:#x}", address);
  }
};

/// Carries out a command that never waits, and concerns only the channel whose events are `queue`.
Result<> execute(Service& service, EventQueue& queue, const Request& request);

/// The function of librdmacm that sends the command.
std::string_view call_name(uint32_t command);

}  // namespace verbena::nic::rdma_cm
