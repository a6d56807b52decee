#pragma once

#include <chrono>
#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include "core/wire/icrc.hpp"

namespace verbena::wire {

/// What a capture file starts with: Ethernet, with time stamps in nanoseconds.
std::string_view pcap_file_header();

/// Appends a record for a frame, and gives its bytes, which are zero, to be filled in.
std::span<std::byte> append_pcap_frame(std::string& file, std::chrono::nanoseconds time, uint32_t bytes);

using PayloadCopier = void (*)(std::byte* to, const std::byte* from, size_t bytes);
/// Appends one packet, not a burst, as the Ethernet frame that would carry it. An absent payload is zeros.
void append_pcap_packet(std::string& file, std::chrono::nanoseconds time, const Packet& packet, Icrc& icrc,
                        PayloadCopier copy);

}  // namespace verbena::wire
