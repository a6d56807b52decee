#pragma once

namespace verbena::nic::runtime {
class Runtime;
}

namespace verbena::nic::verbs {

/// With the lock held: has the port follow the interface of its address.
void watch_interface(runtime::Runtime& runtime);

}  // namespace verbena::nic::verbs
