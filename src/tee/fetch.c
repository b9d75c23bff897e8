#include "tee/fetch.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/path.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/print.h"
#include "cli/tee_options.h"
#include "cli/usage.h"
#include "host/file.h"
#include "host/replace.h"
#include "tee/gather.h"

enum { KIND, OUT, URL, PRODUCT, JSON, OPTIONS };

static const jb_option options[OPTIONS] = {
    [KIND] = { "--kind", "KIND", "The evidence is sev-snp, tdx or nvidia-gpu" },
    [OUT] = { "--out", "DIR", "Write the files into this folder, which is made if need be" },
    [URL] = { "--url", "URL", "Ask this mirror or caching service, not the vendor" },
    [PRODUCT] = { "--product", "NAME", "Milan, Genoa or Turin, for a report of version 2" },
    [JSON] = { "--json", NULL, "Print the paths of the files as JSON" },
};

static const jb_syntax syntax = {
    .usage = "tee fetch --kind KIND [FILE] --out DIR [OPTIONS]",
    .about =
        "Gets what `tee verify` needs for the report or quote in FILE: AMD's certificates\n"
        "and revocation list, or Intel's collateral. For nvidia-gpu it gets the key set, and\n"
        "needs no FILE. It uses the network, through curl, and tells the vendor which chip or\n"
        "kind of platform you ask about.",
    .example = "  joulebox tee fetch --kind sev-snp report.bin --out amd\n"
               "  joulebox tee verify --kind sev-snp report.bin --collateral amd",
    .options = options,
    .option_count = OPTIONS,
};

static jb_status read_url(jb_arena *arena, const char *url, const char **out, jb_error *err)
{
    size_t len = strlen(url);
    while (len && url[len - 1] == '/')
        len--;
    const char *base = jb_arena_text(arena, jb_bytes_of(url, len));
    if ((!jb_starts_with(base, "https://") && !jb_starts_with(base, "http://")) ||
        strpbrk(base, "?#"))
        return jb_fail(err, JB_E_MALFORMED,
                       "--url must start with https:// or http://, and have no query");
    *out = base;
    return JB_OK;
}

static jb_status read_product(const char *name, const jb_root **out, jb_error *err)
{
    static const jb_root products[] = { JB_ROOT_MILAN, JB_ROOT_GENOA, JB_ROOT_TURIN };
    for (size_t i = 0; i < JB_COUNT(products); i++)
        if (strcasecmp(name, jb_root_names[products[i]]) == 0) {
            *out = &products[i];
            return JB_OK;
        }
    return jb_fail(err, JB_E_MALFORMED, "--product must be Milan, Genoa or Turin");
}

static jb_status read_request(jb_arena *arena, const jb_args *args, jb_gather_request *request,
                              const char **folder, jb_error *err)
{
    const char *values[OPTIONS] = { 0 };
    for (size_t at = 0; at < args->count; at++) {
        const jb_given *given = &args->given[at];
        if (values[given->option])
            return jb_fail(err, JB_E_MALFORMED, "%s is given twice, and takes one value",
                           options[given->option].name);
        values[given->option] = given->value;
    }
    jb_tee_options shared;
    JB_TRY(jb_tee_options_read(arena, &syntax, args, &shared, err));
    request->kind = shared.kind;
    if (shared.kind == JB_TEE_ARM_CCA)
        return jb_fail(err, JB_E_MALFORMED,
                       "Arm has no service to ask: a platform's key comes from its maker");
    if (shared.kind == JB_TEE_NONE || shared.kind == JB_TEE_SOFTWARE)
        return jb_fail(err, JB_E_MALFORMED, "--kind must be sev-snp, tdx or nvidia-gpu");
    if (!values[OUT] || !values[OUT][0])
        return jb_fail(err, JB_E_MALFORMED, "--out must name a folder for the files");
    *folder = values[OUT];
    if (values[URL])
        JB_TRY(read_url(arena, values[URL], &request->url, err));
    if (values[PRODUCT])
        JB_TRY(read_product(values[PRODUCT], &request->product, err));
    if (shared.kind != JB_TEE_NVIDIA_GPU && args->words.count == 0)
        return jb_fail(err, JB_E_MALFORMED, "name the file that holds the report or quote");
    return JB_OK;
}

/* A verifier that reads the folder meanwhile sees the old file or the new one. */
static jb_status replace(jb_arena *arena, const char *path, jb_bytes content, jb_error *err)
{
    JB_TRY(jb_arena_check(arena, err));
    if (!jb_file_replace(AT_FDCWD, path, content, 0666))
        return jb_fail_errno(err, "cannot write %.500s", path);
    return JB_OK;
}

/* Nothing is written until all has been fetched. */
static jb_status fetch(jb_arena *arena, const jb_args *args, jb_gather_request *request,
                       const char *folder, jb_error *err)
{
    jb_gathered gathered;
    if (args->words.count)
        JB_TRY(jb_tee_report_read(arena, args->words.items[0], &request->report, err));
    JB_TRY(jb_gather(arena, request, &gathered, err));
    if (mkdir(folder, 0777) < 0 && errno != EEXIST)
        return jb_fail_errno(err, "cannot make %.500s", folder);
    bool json = jb_usage_has(args, JSON);
    jb_json *result = jb_json_object(arena);
    jb_json *paths = jb_json_put(result, "files", jb_json_array(arena));
    for (size_t i = 0; i < gathered.count; i++) {
        const char *path = jb_path_join(arena, folder, gathered.files[i].name);
        JB_TRY(replace(arena, path, gathered.files[i].content, err));
        jb_json_append(paths, jb_json_printable(arena, path));
        if (!json)
            jb_print("%s", path);
    }
    if (gathered.note)
        jb_say("%s", gathered.note);
    return json ? jb_print_json(arena, result, err) : JB_OK;
}

int jb_command_tee_fetch(jb_arena *arena, char *const *argv)
{
    jb_error err;
    jb_args args;
    int exit_status = 0;
    jb_gather_request request = { 0 };
    const char *folder = NULL;
    if (!jb_usage_read(arena, &syntax, argv, 0, 1, &args, &exit_status))
        return exit_status;
    if (read_request(arena, &args, &request, &folder, &err) != JB_OK)
        return jb_say_error(&err, JB_EXIT_USAGE);
    if (fetch(arena, &args, &request, folder, &err) != JB_OK)
        return jb_say_error(&err, JB_EXIT_REFUSED);
    return 0;
}
