# libverbena: what programs link. It reaches a device only through the system's libibverbs and librdmacm.
foreach(folder verbs channels groups)
  add_subdirectory(${folder})
endforeach()

add_library(verbena_lib SHARED)
verbena_hold_whole(verbena_lib lib/verbs lib/channels lib/groups)
target_include_directories(verbena_lib PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
target_compile_features(verbena_lib PUBLIC cxx_std_20)
target_link_options(verbena_lib PRIVATE LINKER:--exclude-libs,ALL,--as-needed)
set_target_properties(verbena_lib PROPERTIES
  OUTPUT_NAME verbena EXPORT_NAME verbena VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
