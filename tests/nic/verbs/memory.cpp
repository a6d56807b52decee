// Regions, keys, windows and on-demand paging.
#include <unistd.h>

#include "fixtures.hpp"

namespace verbena::verbs_test {
namespace {

constexpr size_t kPage = 4096;
constexpr unsigned kOnDemand = IBV_ACCESS_ON_DEMAND | IBV_ACCESS_LOCAL_WRITE | kRemoteAccess;

/// The status of one access to the server's memory.
ibv_wc_status reach(const Pair& pair, ibv_wr_opcode verb, uint32_t key, uint64_t address,
                    uint32_t length = 8) {
  return pair.client.run({verb, {pair.client.part(length)}, {0, key, address}});
}

class Regions : public WithDevice {
 protected:
  /// Through a connection of its own, since an error ends one.
  ibv_wc_status access(ibv_wr_opcode verb, uint32_t key, uint64_t address, uint32_t length = 8) const {
    return reach(Pair(device), verb, key, address, length);
  }
  ibv_wc_status write(uint32_t key, uint64_t address, uint32_t length = 8) const {
    return access(IBV_WR_RDMA_WRITE, key, address, length);
  }
  Owned<ibv_mr> add(unsigned flags, size_t length = kPage) const {
    return own(ibv_reg_mr(pd, pages.at(), length, flags));
  }

  const Pages pages{4 * kPage};
};

TEST_F(Regions, NeedLocalWriteForRemoteChanges) {
  for (const unsigned flags : {IBV_ACCESS_REMOTE_WRITE, IBV_ACCESS_REMOTE_ATOMIC}) {
    EXPECT_EQ(refusal(ibv_reg_mr(pd, pages.at(), 64, flags)), EINVAL);
  }
  EXPECT_EQ(refusal(ibv_reg_mr(pd, pages.at(), 64, 1 << 15)), EINVAL);
  EXPECT_EQ(refusal(ibv_reg_mr(pd, pages.at(), 64, IBV_ACCESS_RELAXED_ORDERING)), 0);
}

TEST_F(Regions, NeedMemoryThatAllowsTheAccess) {
  mprotect(pages.at(kPage), kPage, PROT_READ);
  EXPECT_EQ(refusal(ibv_reg_mr(pd, pages.at(), 2 * kPage, IBV_ACCESS_LOCAL_WRITE)), EFAULT);
  EXPECT_EQ(refusal(ibv_reg_mr(pd, pages.at(), 2 * kPage, IBV_ACCESS_REMOTE_READ)), 0);
  munmap(pages.at(kPage), kPage);
  EXPECT_EQ(refusal(ibv_reg_mr(pd, pages.at(), 3 * kPage, 0)), EFAULT);
  EXPECT_EQ(refusal(ibv_reg_mr(pd, nullptr, 64, 0)), EFAULT);
  EXPECT_EQ(refusal(ibv_reg_mr(pd, pages.at(), SIZE_MAX, 0)), EINVAL);
}

TEST_F(Regions, NeedEveryPageOfTheirRange) {
  for (const size_t count : {3, 3000}) {
    const Pages many(count * kPage);
    char* middle = many.at(count / 2 * kPage);
    const auto refusal_of = [&](int flags) { return refusal(ibv_reg_mr(pd, many.at(), many.size(), flags)); };
    mprotect(middle, kPage, PROT_READ);
    EXPECT_EQ(refusal_of(IBV_ACCESS_LOCAL_WRITE), EFAULT);
    EXPECT_EQ(refusal_of(0), 0);
    mprotect(middle, kPage, PROT_NONE);
    EXPECT_EQ(refusal_of(0), EFAULT);
    const int empty_file = memfd_create("empty", 0);
    ASSERT_EQ(mmap(middle, kPage, PROT_READ | PROT_WRITE, MAP_FIXED | MAP_SHARED, empty_file, 0), middle);
    EXPECT_EQ(refusal_of(0), EFAULT);
    must(ftruncate(empty_file, kPage));
    close(empty_file);
    EXPECT_EQ(refusal_of(IBV_ACCESS_LOCAL_WRITE), 0);
  }
}

TEST_F(Regions, NeedAPageAndAnIovaAtTheSameOffsetInIt) {
  EXPECT_EQ(refusal(ibv_reg_mr(pd, pages.at(), 0, 0)), EINVAL);
  EXPECT_EQ(refusal(ibv_reg_mr(pd, nullptr, 0, 0)), EINVAL);
  EXPECT_EQ(refusal(ibv_reg_mr(pd, pages.at(8), 0, 0)), 0);
  EXPECT_EQ(refusal(ibv_reg_mr_iova(pd, pages.at(8), 64, 0x10000, 0)), EINVAL);
  EXPECT_EQ(refusal(ibv_reg_mr_iova(pd, pages.at(8), 64, 0x10008, 0)), 0);
}

TEST_F(Regions, FailTheReceiveOfAWriteWithImmediateDataAndAWrongKey) {
  const Pair pair(device);
  must(pair.server.receive(7));
  must(pair.server.receive(8));
  EXPECT_EQ(reach(pair, IBV_WR_RDMA_WRITE_WITH_IMM, pair.server.mr->rkey ^ 1, pair.server.memory.address()),
            IBV_WC_REM_ACCESS_ERR);
  const ibv_wc failed = pair.server.next();
  EXPECT_EQ(failed.wr_id, 7U);
  EXPECT_EQ(failed.status, IBV_WC_LOC_ACCESS_ERR);
  EXPECT_EQ(pair.server.next().status, IBV_WC_WR_FLUSH_ERR);
}

TEST_F(Regions, GrantOnlyTheRightsAskedFor) {
  const std::vector<std::pair<ibv_wr_opcode, unsigned>> needs = {
      {IBV_WR_RDMA_WRITE, IBV_ACCESS_REMOTE_WRITE},
      {IBV_WR_RDMA_READ, IBV_ACCESS_REMOTE_READ},
      {IBV_WR_ATOMIC_FETCH_AND_ADD, IBV_ACCESS_REMOTE_ATOMIC}};
  for (const auto& [verb, right] : needs) {
    EXPECT_EQ(access(verb, add(IBV_ACCESS_LOCAL_WRITE | right)->rkey, pages.address()), IBV_WC_SUCCESS);
    EXPECT_EQ(access(verb, add(kFullAccess & ~right)->rkey, pages.address()), IBV_WC_REM_ACCESS_ERR);
    const Pair closed(device, {}, {.access = kRemoteAccess & ~right});
    EXPECT_EQ(closed.client.run(closed.request(verb, 8)), IBV_WC_REM_INV_REQ_ERR);
  }
}

TEST_F(Regions, RefuseWrongKeysRangesAndDomainsUntouched) {
  const auto region = own(ibv_reg_mr(pd, pages.at(kPage), 2 * kPage, kFullAccess));
  const uint32_t key = region->rkey;
  EXPECT_EQ(write(key ^ 1, pages.address(kPage)), IBV_WC_REM_ACCESS_ERR);
  EXPECT_EQ(write(key, pages.address(kPage - 1)), IBV_WC_REM_ACCESS_ERR);
  EXPECT_EQ(write(key, pages.address(kPage), 2 * kPage + 1), IBV_WC_REM_ACCESS_ERR);
  EXPECT_EQ(write(key, UINT64_MAX - 3), IBV_WC_REM_ACCESS_ERR);
  const auto other = own(ibv_alloc_pd(context));
  EXPECT_EQ(write(own(ibv_reg_mr(other.get(), pages.at(), 64, kFullAccess))->rkey, pages.address()),
            IBV_WC_REM_ACCESS_ERR);
  const uint32_t stale = add(kFullAccess)->rkey;
  const auto successor = add(kFullAccess);
  EXPECT_EQ(write(stale, pages.address()), IBV_WC_REM_ACCESS_ERR);
  EXPECT_TRUE(pages.text(pages.size()) == std::string(pages.size(), '\0'));
  EXPECT_EQ(write(key, pages.address(kPage), 2 * kPage), IBV_WC_SUCCESS);
}

TEST_F(Regions, CheckLocalKeys) {
  const auto read_only = add(0);
  const auto status_of = [&](ibv_wr_opcode verb, const ibv_sge& part) {
    const Pair pair(device);
    return pair.client.run({verb, {part}, pair.server.target()});
  };
  EXPECT_EQ(status_of(IBV_WR_RDMA_WRITE, {pages.address(), 8, read_only->lkey}), IBV_WC_SUCCESS);
  EXPECT_EQ(status_of(IBV_WR_RDMA_READ, {pages.address(), 8, read_only->lkey}), IBV_WC_LOC_PROT_ERR);
  EXPECT_EQ(status_of(IBV_WR_RDMA_WRITE, {pages.address(), 8, read_only->lkey ^ 1}), IBV_WC_LOC_PROT_ERR);
  EXPECT_EQ(status_of(IBV_WR_RDMA_WRITE, {pages.address(1), kPage, read_only->lkey}), IBV_WC_LOC_PROT_ERR);

  const Pair pair(device);
  must(pair.server.receive({{pages.address(), 64, read_only->lkey}}));
  EXPECT_EQ(pair.client.run(pair.request(IBV_WR_SEND, 8)), IBV_WC_REM_OP_ERR);
  EXPECT_EQ(pair.server.next().status, IBV_WC_LOC_PROT_ERR);
}

TEST_F(Regions, AreAddressedByTheirIova) {
  constexpr uint64_t kIova = 0x70000000;
  const auto region = own(ibv_reg_mr_iova(pd, pages.at(), kPage, kIova, kFullAccess));
  const Pair pair(device);
  ASSERT_EQ(reach(pair, IBV_WR_RDMA_WRITE, region->rkey, kIova + 100, 50), IBV_WC_SUCCESS);
  EXPECT_EQ(pages.text(50, 100), pair.client.memory.text(50));
  ASSERT_EQ(pair.client.run({IBV_WR_RDMA_WRITE, {{kIova + 100, 50, region->lkey}}, pair.server.target()}),
            IBV_WC_SUCCESS);
  EXPECT_TRUE(pair.arrived(50));
  EXPECT_EQ(write(region->rkey, pages.address()), IBV_WC_REM_ACCESS_ERR);
}

TEST_F(Regions, MayBeZeroBased) {
  const auto region = add(kFullAccess | IBV_ACCESS_ZERO_BASED);
  ASSERT_EQ(write(region->rkey, 16), IBV_WC_SUCCESS);
  EXPECT_NE(pages.word(16), 0U);
}

TEST_F(Regions, ChangeAccessAndDomainInPlace) {
  const auto other = own(ibv_alloc_pd(context));
  const auto region = add(IBV_ACCESS_LOCAL_WRITE);
  ASSERT_EQ(ibv_rereg_mr(region.get(), IBV_REREG_MR_CHANGE_ACCESS, nullptr, nullptr, 0, kFullAccess), 0);
  EXPECT_EQ(write(region->rkey, pages.address()), IBV_WC_SUCCESS);
  ASSERT_EQ(ibv_rereg_mr(region.get(), IBV_REREG_MR_CHANGE_PD, other.get(), nullptr, 0, 0), 0);
  EXPECT_EQ(region->pd, other.get());
  EXPECT_EQ(write(region->rkey, pages.address()), IBV_WC_REM_ACCESS_ERR);
  EXPECT_EQ(reach(Pair(device, {.pd = other.get()}), IBV_WR_RDMA_WRITE, region->rkey, pages.address()),
            IBV_WC_SUCCESS);
  EXPECT_EQ(ibv_dealloc_pd(other.get()), EBUSY);
}

TEST_F(Regions, ChangeTheirTranslation) {
  const auto region = add(kFullAccess);
  constexpr int kMove = IBV_REREG_MR_CHANGE_TRANSLATION;
  EXPECT_EQ(ibv_rereg_mr(region.get(), kMove, nullptr, pages.at(kPage), 0, 0), IBV_REREG_MR_ERR_INPUT);
  EXPECT_EQ(write(region->rkey, pages.address()), IBV_WC_SUCCESS);
  ASSERT_EQ(ibv_rereg_mr(region.get(), kMove, nullptr, pages.at(kPage), 64, 0), 0);
  EXPECT_EQ(region->addr, pages.at(kPage));
  EXPECT_EQ(region->length, 64U);
  EXPECT_EQ(write(region->rkey, pages.address(kPage)), IBV_WC_SUCCESS);
  EXPECT_EQ(write(region->rkey, pages.address()), IBV_WC_REM_ACCESS_ERR);
}

class OnDemandPaging : public Regions {
 protected:
  void SetUp() override {
    if ((device.attributes().odp_caps.general_caps & IBV_ODP_SUPPORT_IMPLICIT) == 0) GTEST_SKIP();
  }
};

TEST_F(OnDemandPaging, FollowsTheMapping) {
  mprotect(pages.at(), kPage, PROT_NONE);
  const auto region = add(kOnDemand);
  EXPECT_EQ(write(region->rkey, pages.address()), IBV_WC_REM_ACCESS_ERR);
  EXPECT_EQ(access(IBV_WR_RDMA_READ, region->rkey, pages.address()), IBV_WC_REM_ACCESS_ERR);
  EXPECT_EQ(access(IBV_WR_ATOMIC_FETCH_AND_ADD, region->rkey, pages.address()), IBV_WC_REM_ACCESS_ERR);
  ASSERT_EQ(mmap(pages.at(), kPage, PROT_READ | PROT_WRITE, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
            pages.at());
  EXPECT_EQ(write(region->rkey, pages.address()), IBV_WC_SUCCESS);
  EXPECT_NE(pages.word(), 0U);
}

TEST_F(OnDemandPaging, MayCoverAllMemory) {
  const auto everything = own(ibv_reg_mr(pd, nullptr, SIZE_MAX, kOnDemand));
  EXPECT_EQ(write(everything->rkey, pages.address()), IBV_WC_SUCCESS);
  EXPECT_NE(pages.word(), 0U);
  for (const uint64_t unmapped : {0, 8}) {
    EXPECT_EQ(write(everything->rkey, unmapped), IBV_WC_REM_ACCESS_ERR);
    EXPECT_EQ(access(IBV_WR_RDMA_READ, everything->rkey, unmapped), IBV_WC_REM_ACCESS_ERR);
    const Pair pair(device);
    EXPECT_EQ(pair.client.run({IBV_WR_RDMA_WRITE, {{unmapped, 8, everything->lkey}}, pair.server.target()}),
              IBV_WC_LOC_PROT_ERR);
  }
}

TEST_F(OnDemandPaging, PrefetchesOnAdvice) {
  const auto advise = [&](ibv_sge part, uint32_t flags = IBV_ADVISE_MR_FLAG_FLUSH) {
    return ibv_advise_mr(pd, IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE, flags, &part, 1);
  };
  const auto region = add(kOnDemand);
  ASSERT_EQ(advise({pages.address(), kPage, region->lkey}), 0);
  unsigned char resident = 0;
  must(mincore(pages.at(), kPage, &resident));
  EXPECT_EQ(resident & 1, 1);
  EXPECT_EQ(advise({pages.address(), kPage + 1, region->lkey}), EFAULT);
  EXPECT_EQ(advise({pages.address(), kPage, region->lkey ^ 1}), EFAULT);
  EXPECT_EQ(advise({pages.address(), kPage, region->lkey}, 2), EINVAL);
  EXPECT_EQ(advise({pages.address(), kPage, add(IBV_ACCESS_ON_DEMAND)->lkey}), EPERM);
}

/// A window of the server's, over the second page of its buffer.
class Windows : public WithDevice {
 protected:
  ibv_mw_bind_info range(uint64_t length = kPage, unsigned flags = IBV_ACCESS_REMOTE_WRITE) const {
    return {pair.server.mr.get(), pair.server.memory.address(kPage), length, flags};
  }
  ibv_wc_status bind_type_1(const ibv_mw_bind_info& wanted) {
    if (window == nullptr) window = own(ibv_alloc_mw(pd, IBV_MW_TYPE_1));
    ibv_mw_bind bind{1, IBV_SEND_SIGNALED, wanted};
    must(ibv_bind_mw(pair.server.qp.get(), window.get(), &bind));
    key = window->rkey;
    return pair.server.next().status;
  }
  ibv_wc_status bind_type_2(const ibv_mw_bind_info& wanted) {
    if (window == nullptr) window = own(ibv_alloc_mw(pd, IBV_MW_TYPE_2));
    Request bind(IBV_WR_BIND_MW, {});
    key = ibv_inc_rkey(key != 0 ? key : window->rkey);
    bind.bind_mw = {window.get(), key, wanted};
    return pair.server.run(bind);
  }
  ibv_wc_status write(const Pair& through, uint32_t with, size_t offset = 0) const {
    return reach(through, IBV_WR_RDMA_WRITE, with, range().addr + offset);
  }
  Request invalidation(ibv_wr_opcode verb, uint32_t of) const {
    Request request(verb, {});
    request.invalidate_rkey = of;
    return request;
  }

  Pair pair{device};
  Owned<ibv_mw> window;
  uint32_t key = 0;
};

TEST_F(Windows, OfType1ServeTheirRangeOnAnyQueuePairUntilRebound) {
  ASSERT_EQ(bind_type_1(range()), IBV_WC_SUCCESS);
  EXPECT_EQ(write(Pair(device), key), IBV_WC_SUCCESS);
  EXPECT_TRUE(pair.arrived(8, kPage));
  EXPECT_EQ(write(Pair(device), key, kPage - 7), IBV_WC_REM_ACCESS_ERR);
  EXPECT_EQ(reach(Pair(device), IBV_WR_RDMA_READ, key, range().addr), IBV_WC_REM_ACCESS_ERR);
  const uint32_t old_key = key;
  ASSERT_EQ(bind_type_1(range()), IBV_WC_SUCCESS);
  EXPECT_EQ(write(Pair(device), old_key), IBV_WC_REM_ACCESS_ERR);
  EXPECT_EQ(write(pair, key), IBV_WC_SUCCESS);
  ASSERT_EQ(bind_type_1(range(0)), IBV_WC_SUCCESS);
  EXPECT_EQ(write(pair, key), IBV_WC_REM_ACCESS_ERR);
}

TEST_F(Windows, KeepTheirRegionRegistered) {
  ASSERT_EQ(bind_type_1(range()), IBV_WC_SUCCESS);
  ASSERT_NE(ibv_dereg_mr(pair.server.mr.get()), 0);
  EXPECT_EQ(write(pair, key), IBV_WC_SUCCESS);
  window.reset();
  EXPECT_EQ(write(pair, key), IBV_WC_REM_ACCESS_ERR);
  EXPECT_EQ(ibv_dereg_mr(pair.server.mr.release()), 0);
}

TEST_F(Windows, NeedARegionThatAllowsBinding) {
  pair.server.mr = own(ibv_reg_mr(pd, pair.server.memory.at(), 2 * kPage, IBV_ACCESS_LOCAL_WRITE));
  EXPECT_EQ(bind_type_1(range()), IBV_WC_MW_BIND_ERR);
}

TEST_F(Windows, StayInsideTheirRegion) {
  EXPECT_EQ(bind_type_2(range(pair.server.memory.size())), IBV_WC_MW_BIND_ERR);
  EXPECT_TRUE(pair.server.reaches(IBV_QPS_ERR));
}

TEST_F(Windows, OfType2ServeOneQueuePairUntilInvalidated) {
  ASSERT_EQ(bind_type_2(range()), IBV_WC_SUCCESS);
  EXPECT_EQ(write(Pair(device), key), IBV_WC_REM_ACCESS_ERR);
  EXPECT_EQ(write(pair, key), IBV_WC_SUCCESS);
  must(pair.server.post(invalidation(IBV_WR_LOCAL_INV, key)));
  const ibv_wc completion = pair.server.next();
  EXPECT_EQ(completion.status, IBV_WC_SUCCESS);
  EXPECT_EQ(completion.opcode, IBV_WC_LOCAL_INV);
  EXPECT_EQ(write(pair, key), IBV_WC_REM_ACCESS_ERR);
}

TEST_F(Windows, OfType2AreInvalidatedByASendAndBoundAgain) {
  ASSERT_EQ(bind_type_2(range()), IBV_WC_SUCCESS);
  must(pair.server.receive());
  ASSERT_EQ(pair.client.run(invalidation(IBV_WR_SEND_WITH_INV, key)), IBV_WC_SUCCESS);
  const ibv_wc completion = pair.server.next();
  EXPECT_EQ(completion.wc_flags & IBV_WC_WITH_INV, IBV_WC_WITH_INV);
  EXPECT_EQ(completion.invalidated_rkey, key);
  ASSERT_EQ(bind_type_2(range(64, IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_ZERO_BASED)), IBV_WC_SUCCESS);
  EXPECT_EQ(reach(pair, IBV_WR_RDMA_WRITE, key, 16), IBV_WC_SUCCESS);
  EXPECT_TRUE(pair.arrived(8, kPage + 16));
}

TEST_F(Windows, OfType2AreNotBoundTwice) {
  ASSERT_EQ(bind_type_2(range()), IBV_WC_SUCCESS);
  EXPECT_EQ(bind_type_2(range()), IBV_WC_MW_BIND_ERR);
}

TEST_F(Windows, OfType1AndRegionsAreNotInvalidated) {
  ASSERT_EQ(bind_type_1(range()), IBV_WC_SUCCESS);
  for (const uint32_t wrong : {key, pair.server.mr->rkey}) {
    EXPECT_NE(Pair(device).client.run(invalidation(IBV_WR_LOCAL_INV, wrong)), IBV_WC_SUCCESS);
    const Pair other(device);
    must(other.server.receive());
    // The sender may not hear of it, since a responder may acknowledge before it invalidates.
    must(other.client.post(invalidation(IBV_WR_SEND_WITH_INV, wrong)));
    EXPECT_NE(other.server.next().status, IBV_WC_SUCCESS);
    EXPECT_EQ(write(pair, wrong), IBV_WC_SUCCESS);
  }
}

}  // namespace
}  // namespace verbena::verbs_test
