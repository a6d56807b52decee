// The verbs of rdma-core 59 to 65, which the installed header may lack.
#include <dlfcn.h>

#include "fixtures.hpp"

namespace verbena::verbs_test {
namespace {

using NewerVerbs = WithDevice;

template <typename Result, typename... Arguments>
Result call(const char* name, const char* version, Arguments... arguments) {
  void* verb = dlvsym(RTLD_DEFAULT, name, version);
  must(verb == nullptr ? ENOSYS : 0, name);
  return reinterpret_cast<Result (*)(Arguments...)>(verb)(arguments...);
}

/// ibv_mr_init_attr, as IBVERBS_1.15 first had it.
struct RegionAttributes {
  size_t length;
  int access;
  uint64_t comp_mask;
  uint64_t iova;
  void* addr;
  int fd;
  uint64_t fd_offset;
  void* dmah;
};
constexpr uint64_t kIova = 1, kAddress = 2, kFile = 4, kFileOffset = 8;

TEST_F(NewerVerbs, RegisterWithAttributes) {
  const Pair pair(device);
  RegionAttributes wanted{64, kFullAccess, kAddress | kIova, 0x5000, pair.server.memory.at()};
  const auto register_region = [&] { return call<ibv_mr*>("ibv_reg_mr_ex", "IBVERBS_1.15", pd, &wanted); };
  const auto region = own(register_region());
  EXPECT_EQ(pair.client.run({IBV_WR_RDMA_WRITE, {pair.client.part(64)}, {0, region->rkey, 0x5000}}),
            IBV_WC_SUCCESS);
  EXPECT_TRUE(pair.arrived(64));
  for (const auto& [mask, code] :
       {std::pair{kIova, EINVAL}, {kAddress | kFile, EINVAL}, {kFile | kFileOffset | kIova, EOPNOTSUPP}}) {
    wanted.comp_mask = mask;
    EXPECT_EQ(refusal(register_region()), code) << mask;
  }
}

TEST_F(NewerVerbs, RegisterPartsOfABuffer) {
  void* buffer = nullptr;
  char* start = call<char*>("ibv_alloc_buf", "IBVERBS_1.17", pd, size_t{1000}, &buffer);
  ASSERT_NE(start, nullptr);
  const auto register_part = [&](ibv_pd* domain, ptrdiff_t offset, size_t length) {
    return call<ibv_mr*>("ibv_reg_buf_mr", "IBVERBS_1.17", domain, buffer, start + offset, length,
                         kFullAccess);
  };
  const Pair pair(device);
  auto region = own(register_part(pd, 900, 100));
  const Target target{0, region->rkey, reinterpret_cast<uintptr_t>(start + 900)};
  EXPECT_EQ(pair.client.run({IBV_WR_RDMA_WRITE, {pair.client.part(100)}, target}), IBV_WC_SUCCESS);
  EXPECT_EQ(std::string(start + 900, 100), pair.client.memory.text(100));
  EXPECT_EQ(refusal(register_part(pd, 900, 101)), EINVAL);
  EXPECT_EQ(refusal(register_part(pd, -1, 1)), EINVAL);
  EXPECT_EQ(refusal(register_part(own(ibv_alloc_pd(context)).get(), 0, 1)), EINVAL);
  EXPECT_EQ(call<int>("ibv_export_buf_dmabuf_fd", "IBVERBS_1.18", buffer), -1);
  EXPECT_EQ(errno, ENODATA);
  region.reset();
  call<void>("ibv_free_buf", "IBVERBS_1.17", buffer);
}

TEST_F(NewerVerbs, GiveThePortsSpeed) {
  uint64_t speed = 0;
  EXPECT_EQ(call<int>("ibv_query_port_speed", "IBVERBS_1.16", context, 1U, &speed), 0);
  EXPECT_EQ(speed, 1000U);
  EXPECT_EQ(call<int>("ibv_query_port_speed", "IBVERBS_1.16", context, 2U, &speed), EINVAL);
}

TEST_F(NewerVerbs, RefuseCountersAndDmaHandles) {
  std::array<uint64_t, 4> attributes{};
  EXPECT_EQ(call<int>("_ibv_query_comp_cntr_caps", "IBVERBS_1.18", context, &attributes, size_t{16}),
            EOPNOTSUPP);
  EXPECT_EQ(call<void*>("ibv_alloc_dmah", "IBVERBS_1.15", context, &attributes), nullptr);
  EXPECT_EQ(errno, EOPNOTSUPP);
}

}  // namespace
}  // namespace verbena::verbs_test
