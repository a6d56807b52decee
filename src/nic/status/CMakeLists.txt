verbena_folder(USES nic/link)
# This is written now and then, and the JSON library is slow to optimise.
target_compile_options(verbena_nic_status PRIVATE -O0)
target_compile_definitions(verbena_nic_status PRIVATE JSON_NO_IO)
