verbena_folder(USES lib/channels LINKS Threads::Threads)

# A report is written once, and nlohmann-json is slow to optimise.
set_source_files_properties(report.cpp PROPERTIES COMPILE_OPTIONS -O0)
