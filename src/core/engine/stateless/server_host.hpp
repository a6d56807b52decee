#pragma once

#include <cstdint>
#include <vector>

#include "core/engine/placement.hpp"
#include "core/engine/stateless/control_channel.hpp"
#include "core/engine/stateless/server.hpp"

namespace verbena::engine::stateless {

/// The host software of one stateless connection. It hands the connection over, passes posted work to the
/// client, makes completions from the client's reports, and runs atomic operations. It never sees a put or
/// get.
class ServerHost final : public Transport, Timed {
 public:
  explicit ServerHost(QueuePair& queue_pair);

  void handle_send_posted(Time now) override;
  void handle_receive_posted(Time now) override;
  void handle_modified(Time now) override;
  void handle_packet(const wire::Packet& packet, Time now) override;
  void handle_hello(const wire::Hello& hello, Time now) override;
  void stop(Time now) override;
  Role role() const override { return Role::kStateless; }

 private:
  struct LentReceive {
    uint64_t id;
    uint64_t capacity;
  };

  void handle_timer(Time now) override;
  uint8_t access() const;
  void send_context();
  /// Lists the grants in body_, and gives their total length.
  uint64_t grant(std::span<const Segment> segments, Domain domain, Right right);
  void forward(const Work& work);
  void lend_receives(uint64_t wanted);
  void expect_news(Time now);

  void handle_receipt(const Receipt& receipt, Time now);
  Outcome handle_message(const Message& message, Time now);
  void handle_need(const Message& message);
  Outcome handle_received(const Message& message, Time now);
  Outcome handle_fault(const Message& message, Time now);
  void complete_receive(Completion completion, bool solicited, Time now);

  QueuePair& queue_pair_;
  Server& server_;
  const Identity identity_;
  TxQueue& tx_queue_;
  ControlChannel channel_;
  uint8_t granted_access_ = 0;
  uint32_t requests_done_ = 0;
  Time ping_at_ = kNever;
  Ring<LentReceive> lent_;
  std::vector<std::byte> body_;
};

}  // namespace verbena::engine::stateless
