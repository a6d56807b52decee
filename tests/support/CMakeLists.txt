verbena_folder(USES core/engine LINKS GTest::gtest)
