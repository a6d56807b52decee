# From the bottom up: a folder may use only those before it. nic, sim and lib do not use each other.
foreach(folder
    core/base core/wire core/engine core/cm core/channel core/multicast
    os
    nic
    sim/model sim/fabric sim/host sim/workloads sim/input sim/report sim/experiments
    lib
    tools/common tools/perf tools/cast tools/switch tools/doctor tools/stat tools/cli)
  add_subdirectory(${folder})
endforeach()
