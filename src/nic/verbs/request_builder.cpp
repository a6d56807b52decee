#include "nic/verbs/request_builder.hpp"

#include <endian.h>

#include <cstring>

#include "nic/verbs/post.hpp"
#include "nic/verbs/strict/monitor.hpp"

namespace verbena::nic::verbs {

using engine::Verb;

RequestBuilder::RequestBuilder(QueuePair& queue_pair, uint64_t operations)
    : queue_pair_(queue_pair), operations_(operations) {
  queue_pair.wr_start = [](ibv_qp_ex* qp) { of(qp).start(); };
  queue_pair.wr_complete = [](ibv_qp_ex* qp) { return of(qp).complete(); };
  queue_pair.wr_abort = [](ibv_qp_ex* qp) { of(qp).batch_lock_.unlock(); };
  install_verb_calls();
  install_setter_calls();
}

void RequestBuilder::install_verb_calls() {
  ibv_qp_ex& calls = queue_pair_;
  calls.wr_send = [](ibv_qp_ex* qp) { of(qp).add(Verb::kSend, IBV_QP_EX_WITH_SEND); };
  calls.wr_send_imm = [](ibv_qp_ex* qp, __be32 immediate) {
    of(qp).add(Verb::kSendImmediate, IBV_QP_EX_WITH_SEND_WITH_IMM).immediate = be32toh(immediate);
  };
  calls.wr_send_inv = [](ibv_qp_ex* qp, uint32_t key) {
    of(qp).add(Verb::kSendInvalidate, IBV_QP_EX_WITH_SEND_WITH_INV).immediate = key;
  };
  calls.wr_local_inv = [](ibv_qp_ex* qp, uint32_t key) {
    of(qp).add(Verb::kLocalInvalidate, IBV_QP_EX_WITH_LOCAL_INV).immediate = key;
  };
  calls.wr_rdma_read = [](ibv_qp_ex* qp, uint32_t key, uint64_t address) {
    of(qp).add_remote(Verb::kRead, IBV_QP_EX_WITH_RDMA_READ, key, address);
  };
  calls.wr_rdma_write = [](ibv_qp_ex* qp, uint32_t key, uint64_t address) {
    of(qp).add_remote(Verb::kWrite, IBV_QP_EX_WITH_RDMA_WRITE, key, address);
  };
  calls.wr_rdma_write_imm = [](ibv_qp_ex* qp, uint32_t key, uint64_t address, __be32 immediate) {
    of(qp).add_remote(Verb::kWriteImmediate, IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM, key, address).immediate =
        be32toh(immediate);
  };
  calls.wr_atomic_fetch_add = [](ibv_qp_ex* qp, uint32_t key, uint64_t address, uint64_t addend) {
    of(qp).add_remote(Verb::kFetchAdd, IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD, key, address).operand = addend;
  };
  calls.wr_atomic_cmp_swp = [](ibv_qp_ex* qp, uint32_t key, uint64_t address, uint64_t compare,
                               uint64_t swap) {
    auto& request = of(qp).add_remote(Verb::kCompareSwap, IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP, key, address);
    request.compare = compare;
    request.operand = swap;
  };
  calls.wr_atomic_write = [](ibv_qp_ex* qp, uint32_t key, uint64_t address, const void* value) {
    auto& request = of(qp).add_remote(Verb::kAtomicWrite, IBV_QP_EX_WITH_ATOMIC_WRITE, key, address);
    std::memcpy(&request.operand, value, sizeof request.operand);
  };
  calls.wr_bind_mw = [](ibv_qp_ex* qp, ibv_mw* window, uint32_t key, const ibv_mw_bind_info* range) {
    of(qp).add(Verb::kBindWindow, IBV_QP_EX_WITH_BIND_MW);
    of(qp).set_detail(of(qp).bindings_, window_binding(window, IBV_MW_TYPE_2, key, *range));
  };
  calls.wr_send_tso = [](ibv_qp_ex* qp, void* /*header*/, uint16_t /*size*/, uint16_t /*mss*/) {
    of(qp).spoil(refuse(EOPNOTSUPP, "the device has no TSO"));
  };
}

void RequestBuilder::install_setter_calls() {
  ibv_qp_ex& calls = queue_pair_;
  calls.wr_set_sge = [](ibv_qp_ex* qp, uint32_t key, uint64_t address, uint32_t length) {
    const engine::Segment segment{address, length, wire::Key{key}};
    of(qp).set_segments({&segment, 1});
  };
  calls.wr_set_sge_list = [](ibv_qp_ex* qp, size_t count, const ibv_sge* parts) {
    of(qp).set_segments(segments_of(parts, count));
  };
  calls.wr_set_inline_data = [](ibv_qp_ex* qp, void* data, size_t length) {
    const ibv_data_buf part{data, length};
    of(qp).set_inline({&part, 1});
  };
  calls.wr_set_inline_data_list = [](ibv_qp_ex* qp, size_t count, const ibv_data_buf* parts) {
    of(qp).set_inline({parts, count});
  };
  calls.wr_set_ud_addr = [](ibv_qp_ex* qp, ibv_ah* handle, uint32_t number, uint32_t queue_key) {
    if (qp->qp_base.qp_type != IBV_QPT_UD)
      return of(qp).spoil(refuse(EINVAL, "ibv_wr_set_ud_addr is only for UD"));
    of(qp).set_detail(of(qp).targets_, datagram_target(handle, number, queue_key));
  };
  calls.wr_set_xrc_srqn = [](ibv_qp_ex* qp, uint32_t /*number*/) {
    of(qp).spoil(refuse(EOPNOTSUPP, "the device has no XRC"));
  };
}

void RequestBuilder::start() {
  batch_lock_.lock();
  drafts_.clear();
  segments_.clear();
  inline_bytes_.clear();
  targets_.clear();
  bindings_.clear();
  error_.reset();
}

template <typename T>
bool RequestBuilder::make_room(std::vector<T>& items, size_t more) {
  if (items.capacity() - items.size() >= more) [[likely]] {
    return true;
  }
  if (error_) return false;
  const auto grown = unless_out_of_memory([&] {
    items.reserve(2 * items.size() + more);
    return Result<>();
  });
  if (!grown) spoil(failure_of(grown));
  return grown.has_value();
}

engine::SendRequest& RequestBuilder::add(Verb verb, uint64_t operation) {
  if (!make_room(drafts_, 1)) return unstored_;
  if ((operations_ & operation) == 0) [[unlikely]] {
    spoil(refuse(EOPNOTSUPP, "send_ops_flags is {:#x}, without this operation's {:#x}", operations_,
                 operation));
  }
  engine::SendRequest& request = drafts_.emplace_back().request;
  request.id = queue_pair_.wr_id;
  request.verb = verb;
  // The setter says whether the data is inline.
  request.flags = queue_pair_.wr_flags & kSendFlags & ~IBV_SEND_INLINE;
  return request;
}

engine::SendRequest& RequestBuilder::add_remote(Verb verb, uint64_t operation, uint32_t key,
                                                uint64_t address) {
  engine::SendRequest& request = add(verb, operation);
  request.remote_key = wire::Key{key};
  request.remote_address = address;
  return request;
}

RequestBuilder::Draft* RequestBuilder::last() {
  if (!drafts_.empty()) return &drafts_.back();
  spoil(refuse(EINVAL, "an ibv_wr_set_* call came before any operation"));
  return nullptr;
}

template <typename T>
void RequestBuilder::set_detail(std::vector<T>& details, const Result<T>& detail) {
  if (!detail) return spoil(failure_of(detail));
  if (Draft* draft = last(); draft != nullptr && make_room(details, 1)) {
    draft->detail = details.size();
    details.push_back(*detail);
  }
}

void RequestBuilder::set_segments(std::span<const engine::Segment> segments) {
  Draft* draft = last();
  if (draft == nullptr) return;
  const uint32_t most = engine::Nic::spec(*queue_pair_.transport).max_send_segments;
  if (segments.size() > most)
    return spoil(refuse(EINVAL, "{} parts, but max_send_sge is {}", segments.size(), most));
  if (!make_room(segments_, segments.size())) return;
  draft->request.flags &= ~engine::kInline;
  draft->first_segment = segments_.size();
  draft->segment_count = segments.size();
  for (const engine::Segment& segment : segments) segments_.push_back(segment);
}

void RequestBuilder::set_inline(std::span<const ibv_data_buf> parts) {
  const size_t offset = inline_bytes_.size();
  const uint32_t most = engine::Nic::spec(*queue_pair_.transport).max_inline;
  uint64_t length = 0;
  for (const ibv_data_buf& part : parts) length += std::min<uint64_t>(part.length, UINT32_MAX);
  if (length > most) return spoil(refuse(EINVAL, "{} bytes inline, but max_inline_data is {}", length, most));
  if (!make_room(inline_bytes_, length)) return;
  for (const ibv_data_buf& part : parts) {
    const auto* bytes = static_cast<const std::byte*>(part.addr);
    inline_bytes_.insert(inline_bytes_.end(), bytes, bytes + part.length);
  }
  const engine::Segment whole{offset, static_cast<uint32_t>(length)};
  set_segments({&whole, length != 0 ? 1U : 0U});
  if (Draft* draft = last()) draft->request.flags |= engine::kInline;
}

void RequestBuilder::spoil(const Failure& failure) {
  if (error_) return;
  error_ = failure.value();
  error_id_ = queue_pair_.wr_id;
}

void RequestBuilder::resolve(Draft& draft) {
  engine::SendRequest& request = draft.request;
  request.segments = {segments_.data() + draft.first_segment, draft.segment_count};
  if ((request.flags & engine::kInline) != 0 && draft.segment_count != 0) {
    segments_[draft.first_segment].address += reinterpret_cast<uintptr_t>(inline_bytes_.data());
  }
  if (draft.detail == SIZE_MAX) return;
  if (queue_pair_.qp_base.qp_type == IBV_QPT_UD) {
    request.datagram = &targets_[draft.detail];
  } else {
    request.binding = &bindings_[draft.detail];
  }
}

Result<> RequestBuilder::check_batch(uint64_t& failed_id) const {
  const engine::QueuePair& transport = *queue_pair_.transport;
  for (const Draft& draft : drafts_) {
    failed_id = draft.request.id;
    if (auto valid = engine::Nic::check_send(transport, draft.request); !valid) return valid;
  }
  const uint32_t capacity = engine::Nic::spec(transport).send_capacity;
  if (strict::Monitor* monitor = strict::monitor(queue_pair_))
    monitor->check_room(queue_pair_, drafts_.size());
  const uint32_t taken = queue_pair_.sends_outstanding();
  if (taken + drafts_.size() <= capacity) return {};
  return refuse(ENOMEM, "{} requests do not fit: max_send_wr is {}, and {} are outstanding", drafts_.size(),
                capacity, taken);
}

int RequestBuilder::complete() {
  const std::lock_guard batch_lock(batch_lock_, std::adopt_lock);
  const std::lock_guard lock(queue_pair_.runtime);
  constexpr std::string_view kCall = "ibv_wr_complete";
  if (error_) return report_request(kCall, queue_pair_, error_id_, *error_);
  for (Draft& draft : drafts_) resolve(draft);
  uint64_t id = 0;
  // The post of a lone request is all or none already.
  Result<> posted = drafts_.size() > 1 ? check_batch(id) : Result<>();
  const Time now = queue_pair_.runtime.time_of_send();
  for (auto draft = drafts_.begin(); posted && draft != drafts_.end(); ++draft) {
    id = draft->request.id;
    posted = post_request(queue_pair_, draft->request, now);
  }
  queue_pair_.runtime.drive_after_post(now);
  return posted ? 0 : report_request(kCall, queue_pair_, id, posted.error());
}

}  // namespace verbena::nic::verbs
