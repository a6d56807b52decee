add_test(NAME docs.links COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/links.py ${PROJECT_SOURCE_DIR})
set_tests_properties(docs.links PROPERTIES LABELS script)

# Makes the test docs.<name> of the commands that a page shows.
function(verbena_page_test name page)
  add_test(NAME docs.${name} COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/follow.sh ${page})
  set_tests_properties(docs.${name} PROPERTIES
    LABELS script TIMEOUT ${verbena_test_seconds} ENVIRONMENT VERBENA_BUILD=${PROJECT_BINARY_DIR})
endfunction()

# It builds a program and runs the compiler, both without the sanitizer.
if(NOT VERBENA_SANITIZE)
  verbena_page_test(finding_a_bug docs/tutorials/finding-a-bug.md)
endif()
verbena_page_test(comparing_controls docs/tutorials/comparing-controls.md)
if(TARGET verbena_hosted)
  verbena_page_test(mpi_under_loss docs/tutorials/mpi-under-loss.md)
  verbena_page_test(readme README.md)
endif()
