# One target a folder. A target sees only the headers of the folders that it depends on, so a wrong include is a
# build error. It can depend only on folders that were added before it, so no two folders use each other.

# Sets `path` to this folder's path below src/ or tests/, such as core/engine, and `name` to core_engine.
macro(verbena_name_folder)
  file(RELATIVE_PATH path ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  string(REGEX REPLACE "^(src|tests)/" "" path ${path})
  string(REPLACE / _ name ${path})
endmacro()

# Links `target` to folders, named by their paths.
function(verbena_use target scope)
  foreach(folder ${ARGN})
    string(REPLACE / _ library verbena_${folder})
    if(NOT TARGET ${library})
      message(FATAL_ERROR "${target} cannot use ${folder}, which does not come before it in src/CMakeLists.txt")
    endif()
    target_link_libraries(${target} ${scope} ${library})
  endforeach()
endfunction()

# verbena_folder([HOT] [USES folder...] [LINKS library...]): the static library verbena_<path>, from every source
# below this folder. HOT marks code on a packet's path, for link-time optimisation.
function(verbena_folder)
  cmake_parse_arguments(ARG HOT "" "USES;LINKS" ${ARGN})
  verbena_name_folder()
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(verbena_${name} STATIC ${sources})
  verbena_use(verbena_${name} PUBLIC ${ARG_USES})
  target_link_libraries(verbena_${name} PUBLIC ${ARG_LINKS})
  if(ARG_HOT AND VERBENA_LTO)
    target_compile_options(verbena_${name} PRIVATE ${verbena_lto_compile_options})
  endif()

  # Its headers are included as "<path>/<file>", through a tree that holds this folder alone.
  set(root ${PROJECT_BINARY_DIR}/folders/${name})
  cmake_path(GET path PARENT_PATH parent)
  file(MAKE_DIRECTORY ${root}/${parent})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${root}/${path} SYMBOLIC)
  target_include_directories(verbena_${name} PUBLIC $<BUILD_INTERFACE:${root}>)
endfunction()

# Makes the shipped program or library `target` hold all of some folders, also what it never calls itself.
function(verbena_hold_whole target)
  foreach(folder ${ARGN})
    string(REPLACE / _ library verbena_${folder})
    target_sources(${target} PRIVATE $<TARGET_OBJECTS:${library}>)
  endforeach()
  verbena_use(${target} PRIVATE ${ARGN})
endfunction()

# verbena_list_functions(folder noun type): declares `type <file>_<noun>()` in `declarations` for each source in
# `folder`, and lists the calls in `calls`. With these a template makes a registry, to which a new file adds itself.
function(verbena_list_functions folder noun type)
  file(GLOB files CONFIGURE_DEPENDS ${folder}/*.cpp)
  list(TRANSFORM files REPLACE "^.*/(.*)\\.cpp$" "\\1_${noun}()")
  list(JOIN files ", " calls)
  list(TRANSFORM files REPLACE "(.+)" "${type} \\1")
  list(JOIN files ";\n" declarations)
  set(declarations "${declarations};" PARENT_SCOPE)
  set(calls "${calls}" PARENT_SCOPE)
endfunction()
