add_library(verbena_fmt STATIC embedded_fmt.cpp)
target_link_libraries(verbena_fmt PUBLIC fmt::fmt)

# From the bottom up: a folder may use only those before it. nic, sim and lib do not use each other.
foreach(folder
    core/base core/wire core/engine core/cm core/channel core/multicast
    os
    nic
    sim/model sim/fabric sim/host sim/workloads sim/input sim/report sim/experiments
    hosted
    lib
    tools/common tools/perf tools/cast tools/switch tools/doctor tools/stat tools/cli)
  add_subdirectory(${folder})
endforeach()
