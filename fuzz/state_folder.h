/* Gives a fuzzer of durable runs a scratch state folder, with the workspaces beside it. */
#pragma once

#include <fcntl.h>

#include "fuzz.h"
#include "host/remove.h"
#include "supervisor/job.h"

static char scratch[] = "/dev/shm/joulebox-fuzz-XXXXXX";

/* They run nothing. Defining this keeps the jail out of the link. */
const jb_job_result *jb_job_run(jb_arena *arena, const jb_job_spec *spec, int cancel_fd)
{
    (void)arena, (void)spec, (void)cancel_fd;
    abort();
}

static void clear_scratch(void)
{
    (void)!jb_remove_folder(AT_FDCWD, scratch, &(jb_error){ 0 });
}

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc, (void)argv;
    char home[sizeof scratch + 8];
    REQUIRE(mkdtemp(scratch));
    snprintf(home, sizeof home, "%s/state", scratch);
    REQUIRE(setenv("JOULEBOX_HOME", home, 1) == 0 && unsetenv("JOULEBOX_WORKSPACES") == 0);
    return atexit(clear_scratch);
}
