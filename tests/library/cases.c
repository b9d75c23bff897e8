/* Cases for libjoulebox, through its public header alone. Usage: library-cases CASE [KEY] */
#include <errno.h>
#include <fcntl.h>
#include <joulebox/joulebox.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define LIST(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define CHECK(condition) check((condition), #condition, __LINE__)
#define OK(call) CHECK((call) == JOULEBOX_OK)

static _Thread_local joulebox_error err;
static const char *key;
static int complaints = STDERR_FILENO;

static void check(bool holds, const char *condition, int line)
{
    if (holds)
        return;
    dprintf(complaints, "line %d: %s is false; the last error: %s\n", line, condition, err.text);
    _exit(1);
}

static bool same(const char *got, const char *wanted)
{
    return got && strcmp(got, wanted) == 0;
}

static joulebox_request *shell(const char *script)
{
    joulebox_request *request = NULL;
    OK(joulebox_request_new(LIST("sh", "-c", script), &request, &err));
    return request;
}

static joulebox_run *start(joulebox_request *request)
{
    joulebox_run *run = NULL;
    OK(joulebox_run_start(request, &run, &err));
    joulebox_request_free(request);
    return run;
}

static joulebox_run *finish(joulebox_request *request, joulebox_status wanted)
{
    joulebox_run *run = start(request);
    CHECK(joulebox_run_wait(run, -1, &err) == wanted);
    return run;
}

static const char *output(const joulebox_run *run)
{
    return joulebox_run_output(run, JOULEBOX_STDOUT, NULL, NULL);
}

static void await_output(joulebox_run *run, const char *text)
{
    while (!same(output(run), text)) {
        CHECK(poll(&(struct pollfd){ joulebox_run_fd(run), POLLIN, 0 }, 1, -1) == 1);
        CHECK(joulebox_run_wait(run, 0, &err) == JOULEBOX_E_RUNNING);
    }
}

static void refused(joulebox_request *request, joulebox_status status, const char *reason)
{
    joulebox_run *run = finish(request, status);
    CHECK(err.status == status && strstr(err.text, reason));
    CHECK(joulebox_run_outcome(run) == JOULEBOX_NO_OUTCOME && !joulebox_run_report(run, ""));
    CHECK(same(joulebox_run_output(run, JOULEBOX_STDERR, NULL, NULL), ""));
    joulebox_run_free(run);
}

static void captures(void)
{
    joulebox_request *request = shell("cat; echo aside >&2; exit 3");
    OK(joulebox_request_stdin(request, "a\0\xff", 3, &err));
    joulebox_run *run = finish(request, JOULEBOX_OK);
    size_t len = 0;
    CHECK(memcmp(joulebox_run_output(run, JOULEBOX_STDOUT, &len, NULL), "a\0\xff", 4) == 0);
    CHECK(len == 3 && same(joulebox_run_output(run, JOULEBOX_STDERR, NULL, NULL), "aside\n"));
    CHECK(joulebox_run_outcome(run) == JOULEBOX_FAILED);
    CHECK(same(joulebox_run_report(run, "/outcome/exit_code"), "3"));
    CHECK(same(joulebox_run_report(run, "/energy/0/class"), "Cpu"));
    CHECK(same(joulebox_run_report(run, "/outcome"), "{\"exit_code\":3,\"kind\":\"Failed\"}"));
    CHECK(!joulebox_run_report(run, "/energy/9") && !joulebox_run_report(run, "tier"));
    CHECK(!joulebox_run_report(run, "/tier/0") && !joulebox_run_report(run, "/"));
    OK(joulebox_run_wait(run, 0, NULL));
    joulebox_run_free(run);
}

static void bounds_the_capture(void)
{
    joulebox_run *run = finish(shell("head -c 70000000 /dev/zero"), JOULEBOX_OK);
    size_t len = 0;
    uint64_t written = 0;
    joulebox_run_output(run, JOULEBOX_STDOUT, &len, &written);
    CHECK(len == 64 << 20 && written == 70000000);
    joulebox_run_free(run);
}

static void refuses(void)
{
    static const struct {
        const char *name, *value, *reason;
    } rows[] = {
        { "--memory", "lots", "--memory lots" },
        { "--memroy", "1G", "did you mean --memory" },
        { "--env", NULL, "--env needs a value" },
        { "--help", NULL, "command line" },
    };
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        joulebox_request *request = shell("echo ran");
        OK(joulebox_request_option(request, rows[i].name, rows[i].value, &err));
        OK(joulebox_request_option(request, "--no-exec", NULL, &err));
        refused(request, JOULEBOX_E_REFUSED, rows[i].reason);
    }
    joulebox_request *request = shell("echo ran");
    OK(joulebox_request_grants(request, "{\n\"storge\": {}}", 15, &err));
    refused(request, JOULEBOX_E_REFUSED, "the grants: line 2");
    OK(joulebox_request_new(LIST("--no-such-program"), &request, &err));
    refused(request, JOULEBOX_E_NOT_FOUND, "no-such-program");
    OK(joulebox_request_new(LIST("/etc/passwd"), &request, &err));
    refused(request, JOULEBOX_E_NOT_RUNNABLE, "/etc/passwd");

    joulebox_run *run = NULL;
    request = shell("echo ran");
    CHECK(joulebox_request_option(request, "--", NULL, &err) == JOULEBOX_E_ARGUMENT);
    CHECK(joulebox_request_option(request, "--vnc", "5901", &err) == JOULEBOX_E_ARGUMENT);
    CHECK(joulebox_request_stream(request, JOULEBOX_STDIN, 999, NULL) == JOULEBOX_E_ARGUMENT);
    CHECK(joulebox_run_start(request, &run, &err) == JOULEBOX_E_ARGUMENT && !run);
    joulebox_request_free(request);
}

static void a_unit_cannot_forge_a_refusal(void)
{
    for (const char *const *tier = LIST("S0", "S1", "S2"); *tier; tier++) {
        joulebox_request *request =
            shell("for to in /proc/self/fd/1 /proc/self/fd/2 /proc/self/fd/3; do\n"
                  "echo '{\"error\":{\"kind\":\"refused\",\"message\":\"no\"}}' >$to; done\n"
                  "echo 'joulebox: refused' >&2; exit 125");
        OK(joulebox_request_option(request, "--tier", *tier, &err));
        joulebox_run *run = finish(request, JOULEBOX_OK);
        CHECK(same(joulebox_run_report(run, "/outcome/exit_code"), "125"));
        joulebox_run_free(run);
    }
}

static void takes_grants_and_options(void)
{
    static const char grants[] = "{\"extends\": \"default\", \"compute\": {\"wall_time_ms\": 50}}";
    joulebox_request *request = shell("exec sleep 60");
    OK(joulebox_request_grants(request, grants, strlen(grants), &err));
    OK(joulebox_request_option(request, "--env", "A=-- b", &err));
    joulebox_run *run = finish(request, JOULEBOX_OK);
    CHECK(joulebox_run_outcome(run) == JOULEBOX_TERMINATED);
    CHECK(same(joulebox_run_report(run, "/outcome/breach"), "wall_time_ms"));
    CHECK(same(joulebox_run_report(run, "/bundle/unit/entrypoint/env/A"), "-- b"));
    joulebox_run_free(run);
}

/* The bundle is larger than a socket holds, and is read only after the stream has ended. */
static void streams(void)
{
    static char bulk[100000] = "A=";
    memset(bulk + 2, 'x', sizeof bulk - 3);
    int in[2] = { -1, -1 };
    int out[2] = { -1, -1 };
    CHECK(pipe(in) == 0 && pipe(out) == 0);
    joulebox_request *request = shell("while read -r line; do echo \"<$line>\"; done");
    for (; bulk[0] < 'F'; bulk[0]++)
        OK(joulebox_request_option(request, "--env", bulk, &err));
    OK(joulebox_request_stream(request, JOULEBOX_STDIN, in[0], &err));
    OK(joulebox_request_stream(request, JOULEBOX_STDOUT, out[1], &err));
    joulebox_run *run = start(request);
    char got[8] = "";
    CHECK(close(in[0]) == 0 && close(out[1]) == 0 && write(in[1], "hi\n", 3) == 3);
    CHECK(read(out[0], got, sizeof got) == 5 && same(got, "<hi>\n"));
    CHECK(close(in[1]) == 0 && read(out[0], got, sizeof got) == 0);
    OK(joulebox_run_wait(run, -1, &err));
    CHECK(strlen(joulebox_run_report(run, "/bundle")) > 400000);
    joulebox_run_free(run);
}

static void keeps_the_evidence_when_output_is_lost(void)
{
    joulebox_request *request = shell("echo lost");
    OK(joulebox_request_stream(request, JOULEBOX_STDOUT, open("/dev/full", O_WRONLY), &err));
    joulebox_run *run = finish(request, JOULEBOX_E_NOT_STORED);
    CHECK(strstr(err.text, "could not be delivered") && joulebox_run_report(run, "/bundle"));
    joulebox_run_free(run);
}

static void cancels(void)
{
    joulebox_run *run = start(shell("trap 'echo bye; exit' TERM; sleep 60 & echo up; wait"));
    await_output(run, "up\n");
    joulebox_run_cancel(run);
    OK(joulebox_run_wait(run, -1, &err));
    CHECK(same(joulebox_run_report(run, "/outcome/breach"), "cancelled"));
    CHECK(same(output(run), "up\nbye\n"));
    joulebox_run_cancel(run);
    joulebox_run_free(run);

    run = start(shell("exec sleep 60"));
    joulebox_run_cancel(run);
    CHECK(joulebox_run_wait(run, -1, &err) == JOULEBOX_E_CANCELLED ||
          same(joulebox_run_report(run, "/outcome/breach"), "cancelled"));
    joulebox_run_free(run);
}

static void frees_a_stubborn_run(void)
{
    joulebox_run *run = start(shell("trap '' TERM; echo up; sleep 60"));
    await_output(run, "up\n");
    joulebox_run_free(run);
}

static void dies(void)
{
    await_output(start(shell("echo up; exec sleep 60")), "up\n");
    raise(SIGKILL);
}

static void *starts_in_a_thread(void *request)
{
    joulebox_run *run = NULL;
    OK(joulebox_run_start(request, &run, &err));
    return run;
}

static int open_descriptors(void)
{
    int count = 0;
    for (int fd = 0; fd < 256; fd++)
        count += fcntl(fd, F_GETFD) >= 0;
    return count;
}

/* Each run outlives the thread that started it. */
static void threads(void)
{
    int before = open_descriptors();
    joulebox_request *request = shell("cat");
    OK(joulebox_request_stdin(request, "each", 4, &err));
    pthread_t starters[8];
    for (size_t i = 0; i < 8; i++)
        CHECK(pthread_create(&starters[i], NULL, starts_in_a_thread, request) == 0);
    for (size_t i = 0; i < 8; i++) {
        void *run = NULL;
        CHECK(pthread_join(starters[i], &run) == 0);
        OK(joulebox_run_wait(run, -1, &err));
        CHECK(joulebox_run_outcome(run) == JOULEBOX_COMPLETED && same(output(run), "each"));
        joulebox_run_free(run);
    }
    joulebox_request_free(request);
    CHECK(open_descriptors() == before && wait(NULL) < 0 && errno == ECHILD);
}

static void daemonised(void)
{
    sigset_t all;
    sigfillset(&all);
    complaints = fcntl(STDERR_FILENO, F_DUPFD, 50);
    CHECK(close(0) == 0 && close(1) == 0 && close(2) == 0);
    CHECK(signal(SIGCHLD, SIG_IGN) != SIG_ERR && signal(SIGTERM, SIG_IGN) != SIG_ERR);
    CHECK(sigprocmask(SIG_BLOCK, &all, NULL) == 0);
    joulebox_run *run = start(shell("ls /proc/self/fd; exec sleep 60"));
    await_output(run, "0\n1\n2\n3\n");
    CHECK(fcntl(0, F_GETFD) < 0 && fcntl(1, F_GETFD) < 0 && fcntl(2, F_GETFD) < 0);
    joulebox_run_free(run);
    captures();
    cancels();
}

static void runs_out_of_descriptors(void)
{
    int before = open_descriptors();
    struct rlimit was;
    joulebox_request *request = shell("true");
    joulebox_run *run = NULL;
    CHECK(getrlimit(RLIMIT_NOFILE, &was) == 0);
    for (rlim_t most = 3; most < 12; most++) {
        CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ most, was.rlim_max }) == 0);
        CHECK(joulebox_run_start(request, &run, &err) == JOULEBOX_E_SYSTEM);
        CHECK(setrlimit(RLIMIT_NOFILE, &was) == 0 && open_descriptors() == before);
    }
    joulebox_run_free(finish(request, JOULEBOX_OK));
}

static joulebox_expect *trusting(void)
{
    joulebox_expect *expect = NULL;
    OK(joulebox_expect_new(&expect, &err));
    OK(joulebox_expect_option(expect, "--key", key, &err));
    return expect;
}

static void rejected(const char *bundle, joulebox_expect *expect, joulebox_status status,
                     const char *reason)
{
    joulebox_verified *verified = NULL;
    CHECK(joulebox_verify(bundle, strlen(bundle), expect, &verified, &err) == status);
    CHECK(!verified && strstr(err.text, reason));
    joulebox_expect_free(expect);
}

static void rejects(char *bundle, const char *other_id)
{
    static const uint8_t stale[JOULEBOX_CHALLENGE_BYTES] = { 2 };
    joulebox_expect *expect = NULL;
    OK(joulebox_expect_new(&expect, &err));
    rejected(bundle, expect, JOULEBOX_E_UNTRUSTED, "key");
    OK(joulebox_expect_challenge(expect = trusting(), stale, &err));
    rejected(bundle, expect, JOULEBOX_E_INVALID, "challenge");
    OK(joulebox_expect_stdout(expect = trusting(), NULL, 0, &err));
    rejected(bundle, expect, JOULEBOX_E_INVALID, "stdout");
    OK(joulebox_expect_input(expect = trusting(), "other", 5, &err));
    rejected(bundle, expect, JOULEBOX_E_INVALID, "not an input");
    OK(joulebox_expect_option(expect = trusting(), "--min-tier", "S3", &err));
    OK(joulebox_expect_option(expect, "--min-tier", "S1", &err));
    rejected(bundle, expect, JOULEBOX_E_INVALID, "below the required S3");
    OK(joulebox_expect_option(expect = trusting(), "--require-completed", NULL, &err));
    rejected(bundle, expect, JOULEBOX_E_INVALID, "not Completed");
    for (const char *const *name = LIST("--unit-id", "--grants-id", "--profile-id"); *name;
         name++) {
        OK(joulebox_expect_option(expect = trusting(), *name, other_id, &err));
        rejected(bundle, expect, JOULEBOX_E_INVALID, "not the expected");
    }
    CHECK(joulebox_expect_option(expect = trusting(), "--min-teir", "S3", &err) != JOULEBOX_OK);
    rejected(bundle, expect, JOULEBOX_E_ARGUMENT, "earlier call");
    *strstr(bundle, "cat data") = 'b';
    rejected(bundle, trusting(), JOULEBOX_E_INVALID, "unit_id");
    rejected("", trusting(), JOULEBOX_E_INVALID, "not a bundle");
}

static void verifies(void)
{
    static const uint8_t challenge[JOULEBOX_CHALLENGE_BYTES] = { 1 };
    joulebox_request *request = shell("cat data; exit 1");
    OK(joulebox_request_option(request, "--read", "data", &err));
    OK(joulebox_request_option(request, "--input", "data", &err));
    OK(joulebox_request_challenge(request, challenge, &err));
    joulebox_run *run = finish(request, JOULEBOX_OK);
    char *bundle = strdup(joulebox_run_report(run, "/bundle"));
    joulebox_expect *expect = trusting();
    OK(joulebox_expect_challenge(expect, challenge, &err));
    OK(joulebox_expect_stdout(expect, "rows", 4, &err));
    OK(joulebox_expect_input(expect, "rows", 4, &err));
    OK(joulebox_expect_option(expect, "--min-tier", "S2", &err));
    OK(joulebox_expect_option(expect, "--require-mechanism", NULL, &err));
    OK(joulebox_expect_option(expect, "--unit-id",
                              joulebox_run_report(run, "/bundle/attestation/core/unit_id"), &err));
    joulebox_verified *verified = NULL;
    OK(joulebox_verify(bundle, strlen(bundle), expect, &verified, &err));
    joulebox_expect_free(expect);
    rejects(bundle, joulebox_run_report(run, "/attestation_id"));
    free(bundle);
    CHECK(joulebox_verified_outcome(verified) == JOULEBOX_FAILED);
    CHECK(same(joulebox_verified_claim(verified, "/argv/2"), "cat data; exit 1"));
    CHECK(same(joulebox_verified_claim(verified, "/host_id"), key));
    CHECK(joulebox_verified_estimated_uj(verified) ==
          strtoull(joulebox_run_report(run, "/energy/0/estimated_uj"), NULL, 10));
    joulebox_verified_free(verified);
    joulebox_run_free(run);
}

static void says_why_it_cannot_run(void)
{
    joulebox_request *request = shell("true");
    joulebox_run *run = NULL;
    CHECK(joulebox_run_start(request, &run, &err) != JOULEBOX_OK ||
          joulebox_run_wait(run, -1, &err) != JOULEBOX_OK);
    CHECK(err.status == JOULEBOX_E_SYSTEM && puts(err.text) >= 0);
    joulebox_run_free(run);
    joulebox_request_free(request);
}

/* `key` is the measurement of the realm in the file "token". */
static void verifies_hardware(void)
{
    char token[4096];
    FILE *file = fopen("token", "rbe");
    CHECK(file);
    size_t len = fread(token, 1, sizeof token, file);
    CHECK(fclose(file) == 0);
    const char *const *options = LIST("--kind", "arm-cca", "--jwks=keys", "--measurement", key);
    joulebox_verified *verified = NULL;
    OK(joulebox_tee_verify(token, len, options, &verified, &err));
    CHECK(same(joulebox_verified_claim(verified, "/measurement_hex"), key));
    CHECK(joulebox_verified_outcome(verified) == JOULEBOX_NO_OUTCOME);
    joulebox_verified_free(verified);

    verified = NULL;
    CHECK(joulebox_tee_verify(token, len, LIST("--kind=arm"), &verified, &err) ==
          JOULEBOX_E_ARGUMENT);
    CHECK(strstr(err.text, "--kind arm: must be"));
    CHECK(joulebox_tee_verify(token, len, LIST("--help"), &verified, NULL) != JOULEBOX_OK);
    CHECK(joulebox_tee_verify(token, len, NULL, &verified, NULL) == JOULEBOX_E_ARGUMENT);
    CHECK(joulebox_tee_verify(token, 0, options, &verified, NULL) == JOULEBOX_E_INVALID);
    CHECK(waitpid(-1, NULL, WNOHANG) < 0 && errno == ECHILD);

    signal(SIGCHLD, SIG_IGN);
    token[len - 1] ^= 1;
    CHECK(joulebox_tee_verify(token, len, options, &verified, &err) == JOULEBOX_E_INVALID);
    CHECK(strstr(err.text, "signature") && !verified);
    token[len - 1] ^= 1;
    OK(joulebox_tee_verify(token, len, options, &verified, &err));
    joulebox_verified_free(verified);
}

/* The claim at `pointer` of the bundle in the file `name`, or "" after the status `wanted`. */
static const char *confidential(const char *name, const char *const *options,
                                joulebox_status wanted, const char *pointer)
{
    static char bundle[32768];
    static char claim[64];
    FILE *file = fopen(name, "rbe");
    CHECK(file);
    size_t len = fread(bundle, 1, sizeof bundle, file);
    CHECK(fclose(file) == 0);
    joulebox_expect *expect = trusting();
    uint8_t challenge[JOULEBOX_CHALLENGE_BYTES];
    memset(challenge, 0xc1, sizeof challenge);
    if (!same(name, "s7.json"))
        OK(joulebox_expect_challenge(expect, challenge, &err));
    for (; *options; options += 2)
        OK(joulebox_expect_option(expect, options[0], *options[1] ? options[1] : NULL, &err));
    joulebox_verified *verified = NULL;
    CHECK(joulebox_verify(bundle, len, expect, &verified, &err) == wanted);
    snprintf(claim, sizeof claim, "%s", verified ? joulebox_verified_claim(verified, pointer) : "");
    joulebox_verified_free(verified);
    joulebox_expect_free(expect);
    return claim;
}

static void verifies_confidential_runs(void)
{
#define SOFTWARE "--measurement", getenv("SOFTWARE")
#define GUEST "--measurement", getenv("GUEST")
    confidential("s6.json", LIST(SOFTWARE), JOULEBOX_E_INVALID, "");
    confidential("s6.json", LIST(SOFTWARE, "--allow-software-tee", ""), JOULEBOX_OK, "");
    CHECK(
        same(confidential("s7.json",
                          LIST(SOFTWARE, "--allow-software-tee", "", "--anchor", getenv("ANCHOR")),
                          JOULEBOX_OK, "/locality/verdict"),
             "NotRefuted"));
    CHECK(same(confidential("sev-snp.json", LIST(GUEST), JOULEBOX_OK, "/tee/kind"), "SevSnp"));
    confidential("tdx.json", LIST(GUEST, "--kind", "tdx"), JOULEBOX_OK, "");
    confidential("tdx.json", LIST(SOFTWARE), JOULEBOX_E_INVALID, "");
    confidential("sev-snp.json", LIST(GUEST, "--min-tcb", "ffffffffffffffff"), JOULEBOX_E_INVALID,
                 "");
    CHECK(strstr(err.text, "below the minimum"));
    confidential("sev-snp.json", LIST(GUEST, "--at", "2010-01-01T00:00:00Z"), JOULEBOX_E_INVALID,
                 "");
    CHECK(setenv("JOULEBOX_PROGRAM", "/bin/true", 1) == 0);
    confidential("sev-snp.json", LIST(GUEST), JOULEBOX_E_SYSTEM, "");
    joulebox_expect *expect = trusting();
    CHECK(joulebox_expect_option(expect, "--measurement", NULL, &err) == JOULEBOX_E_ARGUMENT);
    joulebox_expect_free(expect);
}

/* The run of `confidential`'s challenge, in a guest whose measurement is in the environment. */
static void runs_at_s6(void)
{
    uint8_t challenge[JOULEBOX_CHALLENGE_BYTES];
    memset(challenge, 0xc1, sizeof challenge);
    joulebox_request *request = shell("cat");
    OK(joulebox_request_option(request, "--tier", "S6", &err));
    OK(joulebox_request_option(request, "--allow-emulation", NULL, &err));
    OK(joulebox_request_option(request, "--allow-software-tee", NULL, &err));
    OK(joulebox_request_option(request, "--bundle", "run.json", &err));
    OK(joulebox_request_challenge(request, challenge, &err));
    OK(joulebox_request_stdin(request, "42", 2, &err));
    joulebox_run *run = finish(request, JOULEBOX_OK);
    CHECK(same(output(run), "42"));
    joulebox_run_free(run);
    CHECK(same(confidential("run.json",
                            LIST("--allow-software-tee", "", "--measurement", getenv("GUEST")),
                            JOULEBOX_OK, "/tier"),
               "S6"));
}

int main(int argc, char **argv)
{
#define CASE(name)  \
    {               \
#name, name \
    }
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {
        CASE(captures),
        CASE(bounds_the_capture),
        CASE(refuses),
        CASE(a_unit_cannot_forge_a_refusal),
        CASE(takes_grants_and_options),
        CASE(streams),
        CASE(keeps_the_evidence_when_output_is_lost),
        CASE(cancels),
        CASE(frees_a_stubborn_run),
        CASE(dies),
        CASE(threads),
        CASE(daemonised),
        CASE(runs_out_of_descriptors),
        CASE(verifies),
        CASE(verifies_hardware),
        CASE(verifies_confidential_runs),
        CASE(runs_at_s6),
        CASE(says_why_it_cannot_run),
    };
    key = argc > 2 ? argv[2] : NULL;
    for (size_t i = 0; argc > 1 && i < sizeof cases / sizeof *cases; i++) {
        if (same(argv[1], cases[i].name)) {
            cases[i].run();
            return 0;
        }
    }
    return 2;
}
