# Real programs on simulated hosts: the simulator's side, and a second libibverbs.so.1 for the programs' side.
add_subdirectory(exchange)
add_subdirectory(runner)

# A sanitizer makes system calls and starts threads before any library can intercept them.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64 AND NOT VERBENA_SANITIZE)
  add_subdirectory(kernel)
  add_subdirectory(device)
endif()
