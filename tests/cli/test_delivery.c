/* What leaves the build tree: an install, and the bundle's script. */
#include "run.h"

#include <stdlib.h>

TestSuite(delivery, .init = scratch_create, .fini = scratch_remove);

Test(delivery, a_moved_install_runs_and_is_found_by_pkg_config_and_cmake) {
#ifdef SANITIZED
    cr_skip_test("a sanitized library links only with sanitized programs");
#endif
    scratch_write("app/app.c", "#include <spillway/spillway.h>\n"
                               "int main(void) { void *p; return spw_malloc(&p, 1); }\n");
    scratch_write("app/CMakeLists.txt", "cmake_minimum_required(VERSION 3.22)\nproject(app C)\n"
                                        "find_package(spillway 0.1 REQUIRED)\n"
                                        "add_executable(app app.c)\n"
                                        "target_link_libraries(app spillway::spillway)\n");
    run(0, "cd '" BUILD_ROOT "' && for part in lib lib/cli lib/tensorflow; do test ! -d $part || "
           "cmake --install $part --prefix \"$OLDPWD/first\"; done && cd - "
           " && mv first moved && moved/bin/spillway --version");
    run(0, "export PKG_CONFIG_PATH=$(dirname $(find moved -name spillway.pc)) && "
           "cc app/app.c $(pkg-config --cflags --libs spillway)");
    run(0, "cmake -S app -B built -DCMAKE_PREFIX_PATH=\"$PWD/moved\" && cmake --build built && "
           "built/app");
}

/* A bundle whose two programs with kernels are the emulator's builds. */
static void assemble_bundle(void) {
    use_emulator("default");
    run(0, "mkdir bin && cp '" SOURCE_ROOT "/scripts/hardware-check' check && "
           "ln -s " SPILLWAY "'" BUILD_ROOT "/bin/spillway-bench' bin && "
           "ln -s '" GPU_BENCH_PROGRAM "' bin/spillway-gpu-bench && "
           "ln -s '" BUILD_ROOT "/tests/bin/molecule_emulated' bin/spillway-molecule");
}

Test(delivery, the_hardware_check_passes_on_the_emulator_within_a_quarter_of_the_card) {
#ifdef SANITIZED
    cr_skip_test("too slow under a sanitizer");
#endif
    assemble_bundle();
    run(0, "CUDA_EMULATOR_VRAM=96M SPILLWAY_BACKEND=managed SPILLWAY_DIR=. ./check -o reports");
    expect_contains(output, "under a cap of 16 MiB");
    expect_contains(output, "as on the CPU");
    expect_contains(output, "passed   capture-map");
    expect_contains(output, "Every step passed");
    const json_t *report = run_json(0, "cat reports/molecule-disk.json");
    cr_expect_str_eq(text_at(report, "stats.backend"), "vmm");
    cr_expect_gt(number_at(report, "stats.disk.bytes_out"), 0);
}

Test(delivery, the_hardware_check_can_fail) {
    assemble_bundle();
    run(1, "CUDA_EMULATOR_GPUS=0 ./check");
    expect_contains(errors, "cannot run on this machine");
    run(2, "./check -c 4G");
    expect_contains(errors, "\"4G\" is not a number of MiB");

    scratch_write("spillway", "#!/bin/sh\ncase \"$*\" in *--check* | bench*) exit 3; esac\n"
                              "exec " SPILLWAY "\"$@\"\n");
    scratch_write("spillway-molecule", "#!/bin/sh\necho \"  \\\"checksum\\\": \\\"$$\\\",\"\n");
    scratch_write("spillway-gpu-bench", "#!/bin/sh\n");
    run(1, "chmod +x spillway spillway-molecule spillway-gpu-bench && "
           "mv -f spillway spillway-molecule spillway-gpu-bench bin && ./check -c 16");
    expect_contains(output, "FAILED   doctor (status 3)");
    expect_contains(output, "FAILED   checksum");
    expect_contains(errors, "4 of the steps failed");
}
