# Compiler settings and the layout of the build folder, which mirrors an installation.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# Programs get the same flag as libraries, so that they share precompiled headers.
set(CMAKE_CXX_COMPILE_OPTIONS_PIE -fPIC)
set(CMAKE_CXX_COMPILE_OPTIONS_INVALID_PCH "")
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
# Fields that were just stored one by one, and are then loaded as one vector, stall the processor.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -fno-tree-slp-vectorize -DNDEBUG")
set(CMAKE_C_FLAGS_RELEASE "-O2")
set(CMAKE_CXX_FLAGS_QUICK "-Og -DNDEBUG")

add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers)
if(CMAKE_UNITY_BUILD AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # It takes each source of a unit for a header.
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Wno-subobject-linkage>)
endif()
if(VERBENA_WERROR)
  add_compile_options(-Werror)
endif()
if(VERBENA_SANITIZE)
  # The check of vptrs needs a pipe, and reports falsely in tests that use up the descriptors.
  add_compile_options(-O1 -g1 -fsanitize=${VERBENA_SANITIZE} -fno-sanitize=vptr -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${VERBENA_SANITIZE})
endif()

# Folders marked HOT carry both machine code and the compiler's own form. What is shipped is optimised again from
# the second; tests and benchmarks link the first, which takes no time.
if(VERBENA_LTO AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  set(verbena_lto_compile_options -flto -ffat-lto-objects)
  add_link_options($<IF:$<BOOL:$<TARGET_PROPERTY:VERBENA_OPTIMISED_AT_LINK>>,-flto=auto,-fno-lto>)
  if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    # GCC clears and copies a packet with string instructions, which take longer to start than the job needs.
    add_compile_options(-mmemset-strategy=vector_loop:256:noalign,libcall:-1:noalign
                        -mmemcpy-strategy=vector_loop:256:noalign,libcall:-1:noalign)
  endif()
endif()

function(verbena_optimise_at_link target)
  set_target_properties(${target} PROPERTIES VERBENA_OPTIMISED_AT_LINK ON)
endfunction()

# Links the C++ library in, in a way that glibc 2.34 can load.
function(verbena_stand_alone target)
  target_link_options(${target} PRIVATE LINKER:--as-needed,--gc-sections)
  if(NOT VERBENA_SANITIZE)
    target_link_options(${target} PRIVATE -static-libstdc++ LINKER:--wrap=arc4random)
    target_sources(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src/arc4random.cpp)
  endif()
endfunction()

find_program(CCACHE_PROGRAM ccache)
if(CCACHE_PROGRAM)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE_PROGRAM})
  set(CMAKE_C_COMPILER_LAUNCHER ${CCACHE_PROGRAM})
endif()

find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
# The archive, so that the preloaded library gains no dependency.
find_library(SODIUM_ARCHIVE libsodium.a REQUIRED)
