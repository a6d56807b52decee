// The verbs that rdma-core has gained since release 39. The installed header may lack them, so their types
// are written out here, and each has another name in C++.
#include <sys/mman.h>

#include <array>
#include <cerrno>

#include "nic/verbs/explain.hpp"
#include "nic/verbs/limits.hpp"
#include "nic/verbs/port.hpp"
#include "nic/verbs/verbs.hpp"

#define VERBENA_NEWER_VERB(result, name, parameters)        \
  VERBENA_EXPORT result newer_##name parameters asm(#name); \
  result newer_##name parameters

namespace verbena::nic::exports {
namespace {

using verbs::report_unsupported;

/// ibv_buf, which programs cannot look into.
struct Buffer {
  ibv_pd* domain;
  void* start;
  size_t size;
};

/// ibv_mr_init_attr. An older program's ends earlier, so only members that the mask names may be read.
struct RegionRequest {
  enum : uint64_t { kIova = 1, kAddress = 2, kFile = 4, kFileOffset = 8, kDmaHandle = 16, kBuffer = 32 };

  size_t length;
  int access;
  uint64_t mask;
  uint64_t iova;
  void* address;
  int file;
  uint64_t file_offset;
  void* dma_handle;
  const Buffer* buffer;
};

Result<> check_region(const ibv_pd* domain, const RegionRequest& wanted) {
  using R = RegionRequest;
  if (auto known = verbs::check_bits("comp_mask", wanted.mask, 2 * R::kBuffer - 1, EOPNOTSUPP); !known)
    return known;
  const bool has_address = (wanted.mask & R::kAddress) != 0;
  if (has_address == ((wanted.mask & (R::kFile | R::kFileOffset)) != 0)) {
    return refuse(EINVAL, "comp_mask must have either IBV_REG_MR_MASK_ADDR or IBV_REG_MR_MASK_FD");
  }
  if (!has_address || (wanted.mask & R::kDmaHandle) != 0) {
    return refuse(EOPNOTSUPP, "the device has neither dma-buf nor DMA handles");
  }
  if ((wanted.mask & R::kBuffer) == 0) return {};
  const Buffer& buffer = *wanted.buffer;
  if (buffer.domain != domain) return refuse(EINVAL, "buf was allocated in another pd");
  const uintptr_t offset =
      reinterpret_cast<uintptr_t>(wanted.address) - reinterpret_cast<uintptr_t>(buffer.start);
  if (offset <= buffer.size && wanted.length <= buffer.size - offset) return {};
  return refuse(EINVAL, "{} bytes at {} are not all in buf", wanted.length, wanted.address);
}

ibv_mr* register_region(std::string_view call, ibv_pd* domain, const RegionRequest& wanted) {
  if (verbs::status_of(call, check_region(domain, wanted)) != 0) return nullptr;
  const bool has_iova = (wanted.mask & RegionRequest::kIova) != 0;
  return ibv_reg_mr_iova2(domain, wanted.address, wanted.length,
                          has_iova ? wanted.iova : reinterpret_cast<uintptr_t>(wanted.address),
                          wanted.access);
}

}  // namespace

VERBENA_NEWER_VERB(ibv_mr*, ibv_reg_mr_ex, (ibv_pd * domain, const void* wanted)) {
  return register_region("ibv_reg_mr_ex", domain, *static_cast<const RegionRequest*>(wanted));
}

VERBENA_NEWER_VERB(void*, ibv_alloc_buf, (ibv_pd * domain, size_t size, void** buffer)) {
  void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) {
    verbs::report("ibv_alloc_buf", refuse(errno, "cannot map {} bytes", size));
    return nullptr;
  }
  *buffer = new (std::nothrow) Buffer{domain, start, size};
  if (*buffer != nullptr) return start;
  munmap(start, size);
  errno = ENOMEM;
  return nullptr;
}

VERBENA_NEWER_VERB(void, ibv_free_buf, (void* handle)) {
  const auto* buffer = static_cast<const Buffer*>(handle);
  munmap(buffer->start, buffer->size);
  delete buffer;
}

VERBENA_NEWER_VERB(ibv_mr*, ibv_reg_buf_mr,
                   (ibv_pd * domain, const void* buffer, void* address, size_t length, int access)) {
  return register_region("ibv_reg_buf_mr", domain,
                         {.length = length,
                          .access = access,
                          .mask = RegionRequest::kBuffer | RegionRequest::kAddress,
                          .address = address,
                          .buffer = static_cast<const Buffer*>(buffer)});
}

VERBENA_NEWER_VERB(int, ibv_export_buf_dmabuf_fd, ()) {
  return verbs::minus_one_on_failure("ibv_export_buf_dmabuf_fd",
                                     refuse(ENODATA, "the buffer is ordinary memory"));
}

/// In units of 100 Mb/s: the 4X EDR that ibv_query_port reports.
VERBENA_NEWER_VERB(int, ibv_query_port_speed, (ibv_context* /*context*/, uint32_t port, uint64_t* speed)) {
  return verbs::status_of("ibv_query_port_speed", verbs::check_port(port).map([&] { *speed = 1000; }));
}

/// Programs match on the texts, so they are rdma-core's.
VERBENA_NEWER_VERB(const char*, ibv_wr_opcode_str, (unsigned opcode)) {
  static constexpr std::array kTexts = {"rdma-write",
                                        "rdma-write-with-imm",
                                        "send",
                                        "send-with-imm",
                                        "rdma-read",
                                        "atomic-cmp-and-swp",
                                        "atomic-fetch-and-add",
                                        "local-inv",
                                        "bind-mw",
                                        "send-with-inv",
                                        "tso",
                                        "driver1",
                                        "unknown",
                                        "unknown",
                                        "flush",
                                        "atomic-write"};
  return opcode < kTexts.size() ? kTexts[opcode] : "unknown";
}

// Hints for PCIe, memory on the device, and completion counters.
#define VERBENA_UNSUPPORTED(name) \
  VERBENA_NEWER_VERB(int, name, ()) { return report_unsupported(#name); }
#define VERBENA_UNSUPPORTED_GIVING(result, name, failure) \
  VERBENA_NEWER_VERB(result, name, ()) {                  \
    report_unsupported(#name);                            \
    return failure;                                       \
  }

VERBENA_UNSUPPORTED_GIVING(void*, ibv_alloc_dmah, nullptr)
VERBENA_UNSUPPORTED(ibv_dealloc_dmah)
VERBENA_UNSUPPORTED_GIVING(int, ibv_dm_export_dmabuf_fd, -1)
VERBENA_UNSUPPORTED(_ibv_query_comp_cntr_caps)
VERBENA_UNSUPPORTED_GIVING(void*, ibv_create_comp_cntr, nullptr)
VERBENA_UNSUPPORTED(ibv_destroy_comp_cntr)
VERBENA_UNSUPPORTED(ibv_inc_comp_cntr)
VERBENA_UNSUPPORTED(ibv_inc_err_comp_cntr)
VERBENA_UNSUPPORTED(ibv_qp_attach_comp_cntr)
VERBENA_UNSUPPORTED(ibv_read_comp_cntr)
VERBENA_UNSUPPORTED(ibv_read_err_comp_cntr)
VERBENA_UNSUPPORTED(ibv_set_comp_cntr)
VERBENA_UNSUPPORTED(ibv_set_err_comp_cntr)

}  // namespace verbena::nic::exports
