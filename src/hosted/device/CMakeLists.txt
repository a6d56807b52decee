verbena_folder(USES hosted/kernel nic/runtime)
# What the verbs need of the live runtime besides the class Runtime, which this folder defines in its place.
foreach(source options planned_fault lock)
  target_sources(verbena_hosted_device PRIVATE ${PROJECT_SOURCE_DIR}/src/nic/runtime/${source}.cpp)
endforeach()

# It is made like the live library, from the same objects, but is not optimised again when it is linked.
foreach(property SOURCES LINK_LIBRARIES LINK_OPTIONS LINK_DEPENDS)
  get_target_property(live_${property} verbena_nic ${property})
endforeach()
list(FILTER live_SOURCES EXCLUDE REGEX "/allocation.cpp$")
list(FILTER live_LINK_OPTIONS EXCLUDE REGEX "^-flto")
add_library(verbena_hosted SHARED ${live_SOURCES})
verbena_hold_whole(verbena_hosted hosted/kernel hosted/device)
target_link_libraries(verbena_hosted PRIVATE ${live_LINK_LIBRARIES})
# initfirst: other libraries read clocks in their constructors. now: the loader must not run in signal handlers.
target_link_options(verbena_hosted PRIVATE ${live_LINK_OPTIONS} LINKER:-z,initfirst,-z,now,--no-undefined)
set_target_properties(verbena_hosted PROPERTIES
  OUTPUT_NAME ibverbs SOVERSION 1
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/verbena/hosted
  LINK_DEPENDS "${live_LINK_DEPENDS}")

foreach(name ssh rsh)
  configure_file(ssh ${PROJECT_BINARY_DIR}/lib/verbena/hosted/${name} COPYONLY)
endforeach()
