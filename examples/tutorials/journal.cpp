// Copies records into a peer's journal with RDMA WRITEs. It has two bugs, which the tutorial finds.
#include <cstring>

#include "loopback.hpp"

constexpr int kRecords = 8;
constexpr size_t kRecordSize = 64;

void fill(const Buffer& record, int number) { std::memset(record.bytes, 'a' + number, kRecordSize); }

void post_write(const Connection& connection, const Buffer& record, const Buffer& journal, int number) {
  ibv_sge part{reinterpret_cast<uintptr_t>(record.bytes), kRecordSize, record.mr->lkey};
  ibv_send_wr work{.wr_id = static_cast<uint64_t>(number),
                   .sg_list = &part,
                   .num_sge = 1,
                   .opcode = IBV_WR_RDMA_WRITE,
                   .send_flags = IBV_SEND_SIGNALED};
  work.wr.rdma = {reinterpret_cast<uintptr_t>(journal.bytes) + number * kRecordSize, journal.mr->rkey};
  ibv_send_wr* refused = nullptr;
  require(ibv_post_send(connection.client, &work, &refused) == 0, "ibv_post_send");
}

int main() {
  const Device device;
  const Buffer record(device, kRecordSize);
  const Buffer journal(device, kRecords * kRecordSize);
  const Connection connection(device);

  fill(record, 0);
  for (int number = 0; number <= kRecords; ++number) {
    post_write(connection, record, journal, number);
    fill(record, number + 1);
    connection.wait();
  }

  for (int number = 0; number < kRecords; ++number) {
    require(journal.bytes[number * kRecordSize] == 'a' + number, "a record is wrong");
  }
  std::printf("%d records are right\n", kRecords);
}
