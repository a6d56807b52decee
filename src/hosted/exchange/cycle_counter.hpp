#pragma once

#include <ucontext.h>

#include <bit>
#include <csignal>
#include <cstdint>

namespace verbena::hosted {

/// If the fault came from rdtsc or rdtscp, carries that out with what `read` gives, and returns true.
template <typename Read>
bool emulate_cycle_reading(const siginfo_t& info, ucontext_t& context, Read read) {
  if (info.si_signo != SIGSEGV || info.si_code != SI_KERNEL) return false;
  greg_t* registers = context.uc_mcontext.gregs;
  const auto* code = std::bit_cast<const char*>(registers[REG_RIP]);
  if (code[0] != '\x0f') return false;
  const bool names_processor = code[1] == '\x01' && code[2] == '\xf9';
  if (code[1] != '\x31' && !names_processor) return false;
  const uint64_t cycles = read();
  registers[REG_RAX] = static_cast<uint32_t>(cycles);
  registers[REG_RDX] = static_cast<greg_t>(cycles >> 32);
  if (names_processor) registers[REG_RCX] = 0;
  registers[REG_RIP] += names_processor ? 3 : 2;
  return true;
}

}  // namespace verbena::hosted
