#pragma once

#include "nic/verbs/event_queue.hpp"

namespace verbena::nic::verbs {

/// An open device. A forked child may go on using its parent's.
struct Context final : Object, verbs_context {
  Context(Runtime& its_runtime, std::shared_ptr<EventQueue> its_events, os::Descriptor command_file);

  static Context& of(ibv_context* verbs) { return *static_cast<Context*>(verbs_get_ctx(verbs)); }
  std::string describe() const override;

  const std::shared_ptr<EventQueue> events;
  /// Keeps the device open. A forked child puts its own here when it first needs the device.
  Runtime::Handle handle;
  os::Descriptor command;  ///< For cmd_fd, which programs poll and duplicate. Nothing ever comes of it.
};

/// With the lock held.
void for_each_context(const std::function<void(Context&)>& visit);

// Each source sets the entries that the inline functions of <infiniband/verbs.h> jump through.
void install_query_calls(verbs_context& calls);
void install_domain_calls(verbs_context& calls);
void install_memory_calls(verbs_context& calls);
void install_completion_calls(verbs_context& calls);
void install_poll_calls(verbs_context& calls);
void install_queue_pair_calls(verbs_context& calls);
void install_shared_queue_calls(verbs_context& calls);
void install_post_calls(verbs_context& calls);
void install_unsupported_calls(verbs_context& calls);

}  // namespace verbena::nic::verbs
