pkg_check_modules(HARNESS_LIBS REQUIRED IMPORTED_TARGET GLOBAL jansson popt zlib)
find_path(UTHASH_INCLUDE_DIR uthash.h REQUIRED)

# The report carries its style sheet, so the program does too.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS report.css)
file(READ report.css style HEX)
string(REGEX REPLACE "(..)" "0x\\1," style "${style}")
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/report_style.h
  CONTENT "static const char report_style[] = {${style}0};\n")

# The tests link everything but main.c.
file(GLOB sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/main\\.c$")
add_library(harness STATIC ${sources})
target_include_directories(harness PUBLIC . PRIVATE ${PROJECT_BINARY_DIR}/generated)
target_include_directories(harness SYSTEM PRIVATE ${UTHASH_INCLUDE_DIR})
target_link_libraries(harness PUBLIC spillway PkgConfig::HARNESS_LIBS Threads::Threads m
  ${CMAKE_DL_LIBS})

add_executable(spillway-bench main.c)
target_link_libraries(spillway-bench PRIVATE harness)
install(TARGETS spillway-bench)
