find_package(PkgConfig REQUIRED)
pkg_check_modules(TOML REQUIRED IMPORTED_TARGET tomlplusplus)

verbena_folder(DEPENDS verbena_sim verbena_os)
target_link_libraries(verbena_study PRIVATE PkgConfig::TOML Threads::Threads)

# Declares the function <file>_<noun>() of each source in `folder`, and lists the calls in <noun>_calls.
set(declarations "")
macro(list_functions folder noun type)
  file(GLOB files CONFIGURE_DEPENDS ${folder}/*.cpp)
  foreach(file ${files})
    cmake_path(GET file STEM name)
    string(APPEND declarations "${type} ${name}_${noun}();\n")
    string(APPEND ${noun}_calls "${name}_${noun}(), ")
  endforeach()
endmacro()
list_functions(experiments experiment Experiment)
list_functions(input/traffic traffic std::vector<TrafficKind>)
configure_file(lists.cpp.in lists.cpp @ONLY)

# Pages must open anywhere, so the program carries their scripts.
find_file(CHART_JS chart.min.js PATHS /usr/share/javascript/chart.js REQUIRED)
file(READ ${CHART_JS} chart_library)
file(READ output/page.js page_script)
file(READ output/page.css page_style)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS output/page.js output/page.css)
configure_file(output/page_assets.cpp.in page_assets.cpp @ONLY)
target_sources(verbena_study PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/lists.cpp ${CMAKE_CURRENT_BINARY_DIR}/page_assets.cpp)

file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/verbena)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/scenarios ${PROJECT_BINARY_DIR}/share/verbena/scenarios SYMBOLIC)

# Reading and writing take little of a run's time, and these libraries are slow to optimise.
set_source_files_properties(input/toml.cpp output/json.cpp PROPERTIES COMPILE_OPTIONS -O0)
