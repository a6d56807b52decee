# The same tree as src, and `support` for what several folders share.
add_subdirectory(support)
add_subdirectory(nic/verbs)
file(GLOB lists CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */CMakeLists.txt */*/CMakeLists.txt)
list(TRANSFORM lists REPLACE /CMakeLists.txt "")
list(REMOVE_ITEM lists support nic/verbs package/consumer)
foreach(folder ${lists})
  add_subdirectory(${folder})
endforeach()
