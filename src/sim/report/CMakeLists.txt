verbena_folder(USES sim/input)

# Pages must open anywhere, so the program carries their style.
file(READ page.css page_style)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page.css)
configure_file(page_assets.cpp.in page_assets.cpp @ONLY)
target_sources(verbena_sim_report PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/page_assets.cpp)

# Writing takes little of a run's time, and this library is slow to optimise.
set_source_files_properties(json.cpp PROPERTIES COMPILE_OPTIONS -O0)
