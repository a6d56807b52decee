#pragma once

#include <memory>

#include "nic/verbs/device_file.hpp"

// Which of the program's descriptors stand for a device file.
namespace verbena::nic::preload {

/// Takes no lock, so that every other descriptor stays as fast and as signal-safe as it was.
bool is_device_descriptor(int descriptor);

/// Null forgets the descriptor. False if its number is too large to track.
bool set_device_file(int descriptor, std::shared_ptr<verbs::DeviceFile> file);

void forget_device_descriptors(unsigned first, unsigned last);

}  // namespace verbena::nic::preload
