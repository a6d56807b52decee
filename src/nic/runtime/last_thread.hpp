#pragma once

namespace verbena::nic::runtime {

class Runtime;

/// A process ends with its last thread, and the devices' threads must not count. Call this for each runtime
/// as it is made. Once the main thread has left by pthread_exit, it looks now and then for the program's
/// others.
void watch_for_last_thread(Runtime& runtime);

}  // namespace verbena::nic::runtime
