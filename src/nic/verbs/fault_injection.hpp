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

void start_fault_injection(runtime::Runtime& runtime);

/// Whether sends must go through post_with_faults().
bool injects_into_requests();
/// Counts the request if the engine takes it.
Result<> post_with_faults(QueuePair& queue_pair, engine::SendRequest& request, Time now);

/// Counts a registration. ENOMEM if this one is to fail.
Result<> inject_into_registration();

/// Counts an incoming connection request, and says whether to reject it.
bool injects_rejection();

}  // namespace verbena::nic::verbs
