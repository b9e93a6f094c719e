spillway_test(host SOURCES host.c LIBRARIES spillway)

spillway_test(brake SOURCES brake.c ${PROJECT_SOURCE_DIR}/lib/backend/brake.c)
target_include_directories(test_brake PRIVATE ${PROJECT_SOURCE_DIR}/lib)
