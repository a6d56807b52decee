# What `cmake --install` and the .deb hold. Each file finds the others by a relative path, so the folders are
# fixed. Our libibverbs goes to lib/verbena, where the dynamic linker does not look unless `verbena run` asks.
include(CMakePackageConfigHelpers)

set_target_properties(verbena PROPERTIES EXPORT_NAME command)
install(TARGETS verbena EXPORT verbena DESTINATION bin)
install(TARGETS verbena_nic LIBRARY DESTINATION lib/verbena)
if(TARGET verbena_hosted)
  install(TARGETS verbena_hosted LIBRARY DESTINATION lib/verbena/hosted)
  foreach(name ssh rsh)
    install(PROGRAMS ${PROJECT_BINARY_DIR}/lib/verbena/hosted/${name} DESTINATION lib/verbena/hosted)
  endforeach()
endif()
install(TARGETS verbena_lib EXPORT verbena LIBRARY DESTINATION lib)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/ DESTINATION include)

# find_package(verbena) gives the library verbena::verbena and the program verbena::command.
install(EXPORT verbena NAMESPACE verbena:: FILE verbenaConfig.cmake DESTINATION lib/cmake/verbena)
write_basic_package_version_file(verbenaConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/verbenaConfigVersion.cmake DESTINATION lib/cmake/verbena)
configure_file(verbena.pc.in verbena.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/verbena.pc DESTINATION lib/pkgconfig)

set(manual ${CMAKE_CURRENT_BINARY_DIR}/manual)
add_custom_command(
  OUTPUT ${manual}/bash-completion/completions/verbena
  COMMAND ${CMAKE_COMMAND} -E rm -rf ${manual}
  COMMAND verbena manual --out ${manual}
  COMMAND gzip -9nr ${manual}/man
  DEPENDS verbena
  COMMENT "Writing the man pages and shell completion")
add_custom_target(manual ALL DEPENDS ${manual}/bash-completion/completions/verbena)
install(DIRECTORY ${manual}/ DESTINATION share)

install(DIRECTORY ${PROJECT_SOURCE_DIR}/scenarios DESTINATION share/verbena)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs ${PROJECT_SOURCE_DIR}/examples DESTINATION share/doc/verbena)
foreach(script failover/run tutorials/check)
  cmake_path(GET script PARENT_PATH folder)
  install(PROGRAMS ${PROJECT_SOURCE_DIR}/examples/${script} DESTINATION share/doc/verbena/examples/${folder})
endforeach()
# README.md links to LICENSE, and Debian looks for copyright.
install(FILES ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/CHANGELOG.md ${PROJECT_SOURCE_DIR}/CONTRIBUTING.md
              ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION share/doc/verbena)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION share/doc/verbena RENAME copyright)
# The notices of the libraries whose code is compiled in.
foreach(package libcli11-dev libexpected-dev libfmt-dev libsodium-dev libtomlplusplus-dev
                nlohmann-json3-dev libstdc++6)
  install(FILES /usr/share/doc/${package}/copyright DESTINATION share/doc/verbena/third-party
          RENAME ${package} OPTIONAL)
endforeach()

# scripts/package names the maintainer.
set(CPACK_GENERATOR DEB)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "Runs unmodified verbs programs over shared memory and RoCEv2, with no \
hardware,\nkernel module or root, and simulates data-centre fabrics on the same engine.")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_COMPRESSION_TYPE xz)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "ibverbs-utils, rdmacm-utils, perftest")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_SOURCE_DIR}/triggers)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
