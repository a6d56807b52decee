#pragma once

#include "core/base/result.hpp"
#include "core/base/time.hpp"
#include "core/engine/work.hpp"

namespace verbena::nic::runtime {
class Runtime;
}

// Faults on cue. Each process counts for itself, a forked child from 1 again. Call these with the lock held.
namespace verbena::nic::verbs {

struct QueuePair;

void start_cues(runtime::Runtime& runtime);

/// Whether sends must go through post_with_cues().
bool has_request_cues();
/// Counts the request if the engine takes it.
Result<> post_with_cues(QueuePair& queue_pair, engine::SendRequest& request, Time now);

/// Counts a registration. ENOMEM if this one is to fail.
Result<> fail_registration_on_cue();

/// Counts an incoming connection request, and says whether to reject it.
bool refuse_connection_on_cue();

}  // namespace verbena::nic::verbs
