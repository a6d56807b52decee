// A key never reaches memory that has come to lie where its pages were, and goes on serving those that stay.
#include <dlfcn.h>
#include <malloc.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <thread>

#include "fixtures.hpp"

namespace verbena::verbs_test {
namespace {

const size_t kPageBytes = getpagesize();

char* map_pages(size_t count, void* address = nullptr, int flags = MAP_PRIVATE | MAP_ANONYMOUS) {
  void* pages = mmap(address, count * kPageBytes, PROT_READ | PROT_WRITE,
                     flags | (address != nullptr ? MAP_FIXED : 0), -1, 0);
  must(pages == MAP_FAILED ? errno : 0, "mmap");
  return static_cast<char*>(pages);
}

class LostPages : public WithDevice {
 protected:
  void register_bytes(void* start, size_t bytes) { region = own(ibv_reg_mr(pd, start, bytes, kFullAccess)); }

  /// The peer's WRITE of a word. A failure uses up a connection; they are made early, to leave the heap
  /// alone.
  ibv_wc_status write(size_t offset = 0, uint32_t key = 0) {
    const Pair& pair = *pairs.at(failures);
    const uint64_t address = reinterpret_cast<uintptr_t>(region->addr) + offset;
    const auto status = pair.client.run(
        {IBV_WR_RDMA_WRITE, {pair.client.part(8)}, {0, key != 0 ? key : region->rkey, address}});
    failures += status != IBV_WC_SUCCESS;
    return status;
  }
  bool serves(size_t offset = 0) { return write(offset) == IBV_WC_SUCCESS; }
  /// New memory must lie there.
  bool refuses(size_t offset = 0) {
    auto* word = reinterpret_cast<volatile uint64_t*>(static_cast<char*>(region->addr) + offset);
    const uint64_t before = *word;
    return write(offset) == IBV_WC_REM_ACCESS_ERR && *word == before;
  }
  /// Without the library's seeing it, so that only the unmapping can have told it.
  static void refill(void* start, size_t count) {
    const auto unseen = reinterpret_cast<decltype(&mmap)>(dlsym(RTLD_DEFAULT, "mmap"));
    ASSERT_EQ(unseen(start, count * kPageBytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0),
              start);
  }

  std::array<std::unique_ptr<Pair>, 3> pairs = {
      std::make_unique<Pair>(device), std::make_unique<Pair>(device), std::make_unique<Pair>(device)};
  size_t failures = 0;
  Owned<ibv_mr> region;
};

TEST_F(LostPages, AreOnlyThoseThatWereUnmapped) {
  char* pages = map_pages(200);
  register_bytes(pages + 8, 200 * kPageBytes - 8);
  must(munmap(pages + 60 * kPageBytes, 70 * kPageBytes - 1));
  refill(pages + 60 * kPageBytes, 70);
  EXPECT_TRUE(serves(60 * kPageBytes - 16));
  EXPECT_TRUE(refuses(60 * kPageBytes - 8));
  EXPECT_TRUE(refuses(130 * kPageBytes - 16));
  EXPECT_TRUE(serves(130 * kPageBytes - 8));
  register_bytes(pages, 200 * kPageBytes);
  EXPECT_TRUE(serves(100 * kPageBytes));
}

TEST_F(LostPages, AreLostToEveryUseOfEveryKey) {
  const Pair pair(device);
  const auto window = own(ibv_alloc_mw(pd, IBV_MW_TYPE_1));
  register_bytes(pair.server.memory.at(), kPageBytes);
  ibv_mw_bind bind{
      1, IBV_SEND_SIGNALED, {region.get(), pair.server.memory.address(), 64, IBV_ACCESS_REMOTE_WRITE}};
  must(ibv_bind_mw(pair.server.qp.get(), window.get(), &bind));
  must(pair.server.next().status);
  map_pages(1, pair.server.memory.at());
  EXPECT_EQ(write(0, window->rkey), IBV_WC_REM_ACCESS_ERR);
  EXPECT_EQ(write(0, pair.server.mr->rkey), IBV_WC_REM_ACCESS_ERR);
  for (const auto verb : {IBV_WR_RDMA_READ, IBV_WR_ATOMIC_FETCH_AND_ADD, IBV_WR_RDMA_WRITE}) {
    const Pair remote(device), local(device);
    EXPECT_EQ(remote.client.run({verb, {remote.client.part(8)}, pair.server.target()}),
              IBV_WC_REM_ACCESS_ERR);
    EXPECT_EQ(local.client.run({verb, {pair.server.part(8)}, local.server.target()}), IBV_WC_LOC_PROT_ERR);
  }
  EXPECT_EQ(pair.server.memory.word(), 0U);
}

TEST_F(LostPages, StayAfterACallThatFails) {
  char* pages = map_pages(2);
  register_bytes(pages, 2 * kPageBytes);
  EXPECT_EQ(munmap(pages + 1, kPageBytes), -1);
  EXPECT_EQ(errno, EINVAL);
  EXPECT_EQ(mmap(pages, kPageBytes, PROT_READ, MAP_PRIVATE | MAP_FIXED, -1, 0), MAP_FAILED);
  EXPECT_EQ(mremap(pages, kPageBytes, 2 * kPageBytes, 0), MAP_FAILED);
  EXPECT_TRUE(serves() && serves(kPageBytes));
}

TEST_F(LostPages, GoWithRawSystemCalls) {
  char* pages = map_pages(2);
  register_bytes(pages, 2 * kPageBytes);
  must(static_cast<int>(syscall(SYS_munmap, pages, kPageBytes)));
  refill(pages, 1);
  EXPECT_TRUE(refuses());
  // Of this one it learns only from the next mmap.
  reinterpret_cast<decltype(&munmap)>(dlsym(RTLD_DEFAULT, "munmap"))(pages + kPageBytes, kPageBytes);
  ASSERT_EQ(mmap(pages + kPageBytes, kPageBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
            pages + kPageBytes);
  EXPECT_TRUE(refuses(kPageBytes));
}

TEST_F(LostPages, GoWhenRemappedElsewhereOrCutOff) {
  char* pages = map_pages(3);
  register_bytes(pages, 3 * kPageBytes);
  ASSERT_EQ(mremap(pages, 3 * kPageBytes, 2 * kPageBytes, MREMAP_MAYMOVE), pages);
  ASSERT_EQ(mremap(pages, 2 * kPageBytes, 3 * kPageBytes, 0), pages);
  EXPECT_TRUE(serves() && serves(kPageBytes) && refuses(2 * kPageBytes));
  ASSERT_EQ(mremap(pages, kPageBytes, kPageBytes, MREMAP_MAYMOVE | MREMAP_FIXED, pages + kPageBytes),
            pages + kPageBytes);
  refill(pages, 1);
  EXPECT_TRUE(refuses() && refuses(kPageBytes));
}

TEST_F(LostPages, GoWhenNotNeededUnlessShared) {
  char* pages = map_pages(3);
  map_pages(2, pages + kPageBytes, MAP_SHARED | MAP_ANONYMOUS);
  register_bytes(pages, 3 * kPageBytes);
  must(madvise(pages, 3 * kPageBytes, MADV_DONTNEED));
  must(madvise(pages + 2 * kPageBytes, kPageBytes, MADV_REMOVE));
  EXPECT_TRUE(refuses() && serves(kPageBytes) && refuses(2 * kPageBytes));
}

TEST_F(LostPages, ThatWereOnlyEmptiedStillGiveWhatTheProgramSends) {
  const Pair pair(device);
  must(madvise(pair.client.memory.at(), kPageBytes, MADV_DONTNEED));
  pair.client.memory.word() = 7;
  EXPECT_EQ(pair.client.run(pair.request(IBV_WR_RDMA_WRITE, 8)), IBV_WC_SUCCESS);
  EXPECT_EQ(pair.server.memory.word(), 7U);
  map_pages(1, pair.client.memory.at(), MAP_PRIVATE | MAP_ANONYMOUS);
  EXPECT_EQ(pair.client.run(pair.request(IBV_WR_RDMA_WRITE, 8)), IBV_WC_LOC_PROT_ERR);
}

TEST_F(LostPages, GoWithTheirSegment) {
  char* pages = map_pages(4);
  const int segment = shmget(IPC_PRIVATE, 2 * kPageBytes, IPC_CREAT | 0600);
  ASSERT_EQ(shmat(segment, pages, SHM_REMAP), pages);
  shmctl(segment, IPC_RMID, nullptr);
  register_bytes(pages, 4 * kPageBytes);
  ASSERT_EQ(shmat(segment, pages + 2 * kPageBytes, SHM_REMAP), pages + 2 * kPageBytes);
  EXPECT_TRUE(serves(kPageBytes) && refuses(3 * kPageBytes));
  must(mprotect(pages, kPageBytes, PROT_READ));
  must(shmdt(pages));
  refill(pages, 2);
  EXPECT_TRUE(refuses(kPageBytes));
}

TEST_F(LostPages, AreNotReachedByWritesThatAreUnderWay) {
  constexpr size_t kPages = 256;
  for (int round = 0; round < 20; ++round) {
    const Pair pair(device, {.bytes = kPages * kPageBytes});
    std::atomic<bool> started = false;
    std::thread writer([&] {
      while (pair.client.run(pair.request(IBV_WR_RDMA_WRITE, kPages * kPageBytes)) == IBV_WC_SUCCESS)
        started = true;
    });
    EXPECT_TRUE(eventually([&] { return started.load(); }));
    map_pages(kPages, pair.server.memory.at());
    writer.join();
    ASSERT_EQ(pair.server.memory.text(kPages * kPageBytes).find_first_not_of('\0'), std::string::npos);
  }
}

/// Registration caches rewrite the function that dlsym() gives them.
TEST_F(LostPages, AreLeftForOthersToWatchToo) {
  for (const char* name :
       {"munmap", "mmap", "mremap", "madvise", "shmat", "shmdt", "brk", "sbrk", "syscall"}) {
    Dl_info symbol{};
    ASSERT_NE(dladdr(dlsym(RTLD_DEFAULT, name), &symbol), 0);
    EXPECT_EQ(std::strstr(symbol.dli_fname, "libibverbs"), nullptr) << name;
  }
}

using HeapPages = LostPages;
constexpr size_t kMappedBlock = 40 << 20;
constexpr size_t kHeapBlock = 16 << 20;

char* page_of(void* block) {
  return static_cast<char*>(block) - reinterpret_cast<uintptr_t>(block) % kPageBytes;
}

/// A new thread has an arena of its own.
void in_each_arena(const std::function<void()>& test) {
  mallopt(M_MMAP_THRESHOLD, 2 * kHeapBlock);
  mallopt(M_TRIM_THRESHOLD, 1 << 20);
  test();
  std::thread(test).join();
}

TEST_F(HeapPages, GoWithABlockThatHasItsOwnMapping) {
  void* block = std::malloc(kMappedBlock);
  register_bytes(block, kMappedBlock);
  ASSERT_EQ(std::realloc(block, kMappedBlock / 2), region->addr);
  refill(page_of(region->addr) + kMappedBlock / 2 + kPageBytes, 1);
  EXPECT_TRUE(serves(kMappedBlock / 2 - 8) && refuses(kMappedBlock / 2 + kPageBytes));
  void* moved = std::realloc(region->addr, kMappedBlock);
  ASSERT_NE(moved, region->addr);
  refill(page_of(region->addr), 1);
  EXPECT_TRUE(refuses());
  register_bytes(moved, 64);
  std::free(moved);
  refill(page_of(region->addr), 1);
  EXPECT_TRUE(refuses());
}

TEST_F(HeapPages, StayWithAFreedBlockAsCachesExpect) {
  in_each_arena([&] {
    void* block = std::malloc(kHeapBlock);
    void* above = std::malloc(kHeapBlock);
    register_bytes(block, kHeapBlock);
    std::free(block);
    void* again = std::malloc(kHeapBlock);
    EXPECT_EQ(again, region->addr);
    EXPECT_TRUE(serves(kHeapBlock / 2));
    region.reset();
    std::free(above);
    std::free(again);
  });
}

TEST_F(HeapPages, GoWhenALaterFreeTrimsTheHeap) {
  in_each_arena([&] {
    void* room_for_small_blocks = std::malloc(1 << 19);
    void* block = std::malloc(kHeapBlock);
    void* above = std::malloc(kHeapBlock);
    std::free(room_for_small_blocks);
    register_bytes(block, kHeapBlock);
    std::free(block);
    std::free(above);
    void* again = std::malloc(kHeapBlock);
    EXPECT_TRUE(refuses(kHeapBlock / 2));
    std::free(again);
  });
}

TEST_F(HeapPages, GoWithMallocTrim) {
  in_each_arena([&] {
    auto* block = static_cast<char*>(std::malloc(kHeapBlock));
    void* above = std::malloc(kHeapBlock);
    register_bytes(block + kHeapBlock / 2, kPageBytes);
    std::free(block);
    EXPECT_TRUE(serves());
    malloc_trim(0);
    EXPECT_TRUE(refuses());
    std::free(above);
  });
}

TEST_F(HeapPages, GoWithAThreadsSecondHeap) {
  mallopt(M_MMAP_THRESHOLD, 2 * kHeapBlock);
  std::thread([&] {
    std::array<void*, 5> blocks{};
    for (void*& block : blocks) block = std::malloc(kHeapBlock);
    register_bytes(blocks.back(), 64);
    for (void* block : blocks) std::free(block);
    refill(page_of(region->addr), 2);
    EXPECT_TRUE(refuses());
  }).join();
}

TEST_F(HeapPages, GoWithTheProgramBreak) {
  const auto added = static_cast<intptr_t>(4 * kPageBytes);
  register_bytes(page_of(sbrk(added)) + 2 * kPageBytes, 64);
  sbrk(-added);
  sbrk(added);
  EXPECT_TRUE(refuses());
}

/// For a run with jemalloc or another allocator that is told to give pages back at once.
using OtherAllocator = LostPages;

TEST_F(OtherAllocator, TakesPagesWithItsOwnCalls) {
  void* block = std::malloc(kMappedBlock);
  register_bytes(block, kMappedBlock);
  std::free(std::malloc(100));
  EXPECT_TRUE(serves(kMappedBlock / 2));
  std::free(block);
  void* again = std::malloc(kMappedBlock);
  EXPECT_EQ(write(kMappedBlock / 2), IBV_WC_REM_ACCESS_ERR);
  std::free(again);
}

}  // namespace
}  // namespace verbena::verbs_test
