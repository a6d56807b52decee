# Part of Verbena's build, and also a project by itself wherever Verbena is installed.
cmake_minimum_required(VERSION 3.22)
if(TARGET verbena_lib)
  set(library verbena_lib)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
else()
  project(verbena_examples LANGUAGES CXX)
  find_package(verbena 0.2 REQUIRED)
  set(library verbena::verbena)
endif()

add_executable(example_echo echo.cpp)
target_link_libraries(example_echo PRIVATE ${library})

find_package(Threads REQUIRED)
add_executable(example_failover failover/replicate.cpp)
target_compile_features(example_failover PRIVATE cxx_std_20)
target_link_libraries(example_failover PRIVATE rdmacm ibverbs Threads::Threads)

# A plain verbs program, for `verbena run`.
add_executable(example_bugs bugs/bugs.cpp)
target_compile_features(example_bugs PRIVATE cxx_std_20)
target_compile_options(example_bugs PRIVATE -O0 -g)
target_link_libraries(example_bugs PRIVATE ibverbs)
