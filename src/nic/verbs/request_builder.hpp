#pragma once

#include <optional>
#include <vector>

#include "nic/verbs/queue_pair.hpp"

namespace verbena::nic::verbs {

/// The ibv_wr_* calls of one queue pair. It gathers a batch, and posts all of it or none. Its arrays keep
/// their size, so it stops allocating once it has seen the largest batch.
class RequestBuilder {
 public:
  /// Sets the queue pair's ibv_wr_* entries. `operations` are its send_ops_flags.
  RequestBuilder(QueuePair& queue_pair, uint64_t operations);

 private:
  /// A request whose pointers are set only when the arrays have stopped moving.
  struct Draft {
    engine::SendRequest request;
    size_t first_segment = 0;
    size_t segment_count = 0;
    size_t detail = SIZE_MAX;  ///< Its place in `targets_` or `bindings_`.
  };

  static RequestBuilder& of(ibv_qp_ex* qp) { return *QueuePair::of(qp).builder; }
  void install_verb_calls();
  void install_setter_calls();

  void start();
  /// False spoils the batch.
  template <typename T>
  bool make_room(std::vector<T>& items, size_t more);
  engine::SendRequest& add(engine::Verb verb, uint64_t operation);
  engine::SendRequest& add_remote(engine::Verb verb, uint64_t operation, uint32_t key, uint64_t address);
  /// The draft that a setter applies to. Null spoils the batch.
  Draft* last();
  template <typename T>
  void set_detail(std::vector<T>& details, const Result<T>& detail);
  void set_segments(std::span<const engine::Segment> segments);
  void set_inline(std::span<const ibv_data_buf> parts);
  void spoil(const Failure& failure);

  int complete();
  void resolve(Draft& draft);
  Result<> check_batch(uint64_t& failed_id) const;

  QueuePair& queue_pair_;
  const uint64_t operations_;
  runtime::Lock batch_lock_;  ///< Held from ibv_wr_start to ibv_wr_complete or ibv_wr_abort.
  std::vector<Draft> drafts_;
  std::vector<engine::Segment> segments_;  ///< The address of an inline one is an offset in `inline_bytes_`.
  std::vector<std::byte> inline_bytes_;
  std::vector<engine::DatagramTarget> targets_;
  std::vector<engine::WindowBinding> bindings_;
  engine::SendRequest unstored_;  ///< Stands in for a draft that found no room.
  std::optional<Error> error_;
  uint64_t error_id_ = 0;
};

}  // namespace verbena::nic::verbs
