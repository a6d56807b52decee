# libverbena: what programs link. It reaches a device only through the system's libibverbs and librdmacm.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(verbena_client SHARED ${sources})
verbena_share_headers(verbena_client)
target_include_directories(verbena_client PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
target_compile_features(verbena_client PUBLIC cxx_std_20)
target_link_libraries(verbena_client PRIVATE verbena_rdma Threads::Threads
  verbena_channel verbena_multicast
  verbena_os)
target_link_options(verbena_client PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(verbena_client PROPERTIES
  OUTPUT_NAME verbena EXPORT_NAME verbena VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
