/* `spillway doctor`: surveys the machine, and with --check tests it. */
#ifndef SPW_CLI_DOCTOR_H
#define SPW_CLI_DOCTOR_H

#include "job.h"

int doctor_main(int argc, char **argv);

/* survey.c */
/* Adds `version`, `system` and `environment`. Does not touch the driver. */
void survey_system(json_t *report);
/* Adds `jobs`. `group` is the flag's value, or NULL. */
void survey_jobs(json_t *report, const char *group);
/* A job on an spw_options, which finds `cuda`, `gpus`, `ram`, `disk` and `backend`. */
job_fn survey_machine;

/* doctor_text.c */
void print_survey(const json_t *report);

#endif
