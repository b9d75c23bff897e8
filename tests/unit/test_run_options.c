#include "support/workspace.h"

static jb_run_options must_read(jb_arena *arena, const char *line)
{
    jb_run_options options = { 0 };
    jb_error err = { 0 };
    check_ok(line, read_line(arena, line, &options, &err), &err);
    return options;
}

static const char *grants_text(jb_arena *arena, const char *line)
{
    jb_run_options options = must_read(arena, line);
    return to_jcs(arena, jb_grants_json(arena, &options.request.grants));
}

static void test_s5_2_paths_become_resolved_globs(void **state)
{
    static const struct {
        const char *typed, *glob;
    } rows[] = {
        { ".", "@/**" },
        { "/", "/**" },
        { "dir", "@/dir/**" },
        { "./dir/../dir//", "@/dir/**" },
        { "dir/**", "@/dir/**" },
        { "dir/a.txt", "@/dir/a.txt" },
        { "new", "@/new" },
        { "new/", "@/new/**" },
        { "new/**", "@/new/**" },
        { "~", "@/home/**" },
        { "~/new.txt", "@/home/new.txt" },
        { "link", "@/dir/**" },
        { "link/*.txt", "@/dir/*.txt" },
        { "dangling", "@/nowhere" },
        { "[id]", "@/\\[id\\]/**" },
        { "\\[id\\]", "@/\\[id\\]/**" },
        { "[id]/new.txt", "@/\\[id\\]/new.txt" },
        { "[id]/*/", "@/\\[id\\]/*/**" },
        { "[ab]", "@/[ab]" },
        { "*.key", "@/*.key" },
        { "/dev/stdout", "/dev/stdout" },
    };
    jb_arena *arena = *state;
    put_file(arena, "dir/a.txt", "", 0644);
    put_folder(arena, "dir/**");
    put_folder(arena, "home");
    put_folder(arena, "[id]");
    put_link(arena, "link", "dir");
    put_link(arena, "dangling", "nowhere");
    put_link(arena, "*.key", "home");
    EACH_ROW(row, rows) {
        jb_run_options got = must_read(arena, jb_arena_format(arena, "--write %s", row->typed));
        check_text(row->typed, joined(arena, &got.request.grants.storage.write),
                   expand(arena, row->glob));
    }
}

static void test_options_reach_the_grants(void **state)
{
    static const struct {
        const char *line, *part;
    } rows[] = {
        { "", "'compute':{'cpu_time_ms':86400000,'devices':['Cpu'],"
              "'energy_budget_uj':10000000000000,'memory_bytes':4294967296}" },
        { "", "'process':{'exec':true,'max_processes':1024,'programs':['*']}" },
        { "--timeout 2m", "'wall_time_ms':120000" },
        { "--timeout 2m --timeout max", "'memory_bytes':4294967296}" },
        { "--max-processes 0", "'max_processes':0" },
        { "--max-processes max", "'max_processes':4294967295" },
        { "--rw a --deny b --deny-write c --max-iops 5",
          "'delete':['@/a'],'deny':['@/b'],'deny_write':['@/c'],'max_iops':5" },
        { "--net B.example:443 --listen 80",
          "'inbound':true,'inbound_ports':[80],'outbound':['b.example:443']" },
        { "--no-exec", "'exec':false,'max_processes':1024,'programs':[]" },
        { "--tier s1", "'exec':false" },
        { "--tier S0", "'outbound':['*:*']" },
        { "--allow-exec git --allow-exec cc", "'programs':['cc','git']" },
        { "--allow-exec ./empty",
          "'allow_hashes':['b3:rxNJufX5oaagQE3qNtzJSZvLJcmtwRK3zJqTyuQfMmI']" },
        { "--kv-read a/", "'kv':{'prefixes':['a/'],'read':true,'write':false}" },
        { "--no-clock --inference", "'clock':false,'inference':true,'logging':true,'random':true" },
        { "--device gpu", "'devices':['Cpu','Gpu']" },
        { "--browser https://a.example:443", "'headless':true,'origins':['https://a.example']" },
        { "--vnc 5900 --display 800x600", "'max_height':600,'max_width':800,'vnc':true" },
    };
    jb_arena *arena = *state;
    put_file(arena, "empty", "", 0755);
    EACH_ROW(row, rows) {
        const char *got = grants_text(arena, row->line);
        if (!strstr(got, expand(arena, requote(arena, row->part))))
            fail_msg("%s: got %s", row->line, got);
    }
}

static void test_mistakes_are_refused(void **state)
{
    static const struct {
        const char *line, *words;
    } rows[] = {
        { "--read=", "--read has an empty value" },
        { "--read loop", "loop of links" },
        { "--read ~nobody/x", "only ~ and ~/" },
        { "--memory 0", "--memory 0: that comes to a limit of zero" },
        { "--timeout 0.1ms", "limit of zero" },
        { "--max-processes 4294967296", "use max" },
        { "--cwd nowhere", "no such folder" },
        { "--env =x", "expected NAME" },
        { "--challenge 00", "64 hex digits" },
        { "--listen 65536", "expected a port" },
        { "--tier S8", "S0 to S7" },
        { "--tier S1 --device Gpu", "compute.devices needs tier S2" },
        { "--tier S3 --device Gpu", NULL },
        { "--allow-exec git --tier S1", "process.exec needs tier S2" },
        { "--allow-exec git --no-exec", "--no-exec allows no exec" },
        { "--deny-exec git", "give a path" },
        { "--kv a --kv-read b", "would widen" },
        { "--kv a --kv b", NULL },
        { "--kv a --kv-read a/b", NULL },
        { "--kv-read a --kv a/b", "would widen" },
        { "--vnc 5900", "add --display" },
        { "--grants nowhere", "--grants nowhere: no such file" },
        { "--grants empty", "--grants empty: the file is empty" },
        { "--grants /dev/zero", "larger than the limit" },
        { "--grants misspelt", "--grants misspelt: line 2: storage: unknown key \"raed\"" },
        { "--grants repeated", "--grants repeated: line 2" },
    };
    jb_arena *arena = *state;
    put_link(arena, "loop", "loop");
    put_file(arena, "empty", "", 0644);
    put_file(arena, "misspelt", "{\"storage\": {\n\"raed\": []}}", 0644);
    put_file(arena, "repeated", "{\"kv\": {},\n\"kv\": {}}", 0644);
    EACH_ROW(row, rows) {
        jb_run_options options;
        jb_error err = { 0 };
        check_refusal(row->line, read_line(arena, row->line, &options, &err), &err, row->words);
    }
}

static void test_options_add_to_a_grants_file_in_any_order(void **state)
{
    jb_arena *arena = *state;
    put_file(arena, "saved",
             "\xef\xbb\xbf{ // mine\r\n\"extends\": \"default\",\r\n"
             "\"compute\": {\"memory_bytes\": 1,}, \"storage\": {\"write\": [\"@/a\",]},}\r\n",
             0644);
    const char *want = grants_text(arena, "--write a --write b --memory 2");
    assert_string_equal(grants_text(arena, "--grants saved --write b --memory 2"), want);
    assert_string_equal(grants_text(arena, "--memory 2 --write b --grants saved"), want);
}

static void test_s5_a_grants_file_implies_nothing(void **state)
{
    jb_arena *arena = *state;
    put_file(arena, "exact", "{}", 0644);
    assert_string_equal(grants_text(arena, "--grants exact"),
                        to_jcs(arena, jb_grants_json(arena, &(jb_grants){ 0 })));
    assert_false(must_read(arena, "--grants exact").request.grants_program);
}

static void test_s7_5_defaults_hold_nothing_private(void **state)
{
    static const char *const private[] = {
        "/etc/shadow",
        "/etc/passwd",
        "/etc/ssl/private",
        "/etc/machine-id",
        "/etc/hostname",
        "/etc/localtime",
        "/etc/gitconfig",
        "/etc/maven/settings.xml",
        "/etc/pip.conf",
        "/etc/pki/tls/private",
        "/root",
        "/home",
        "/var",
        "@",
    };
    jb_arena *arena = *state;
    const jb_storage *storage = &must_admit(arena, "/bin/sh")->storage;
    EACH_ROW(path, private)
        check_number(*path, jb_storage_modes(storage, expand(arena, *path)), 0);
    assert_int_equal(jb_storage_modes(storage, "/usr/share"), JB_READ);
}

static void test_what_is_no_grant_reaches_the_request(void **state)
{
    jb_arena *arena = *state;
    put_folder(arena, "sub");
    jb_run_options got =
        must_read(arena, jb_arena_format(arena,
                                         "--cwd sub --input a --bundle=~/b --pool --challenge %s "
                                         "ls --quiet",
                                         repeat(arena, "aB", 32)));
    assert_string_equal(got.request.cwd, expand(arena, "@/sub"));
    assert_string_equal(joined(arena, &got.request.inputs), expand(arena, "@/a"));
    assert_string_equal(got.bundle_path, expand(arena, "@/home/b"));
    assert_true(got.pooled);
    assert_true(got.request.challenged && got.request.challenge[31] == 0xab);
    assert_string_equal(joined(arena, &got.request.argv), "ls | --quiet");
    assert_false(got.quiet);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORKSPACE_TEST(test_s5_2_paths_become_resolved_globs),
        WORKSPACE_TEST(test_options_reach_the_grants),
        WORKSPACE_TEST(test_mistakes_are_refused),
        WORKSPACE_TEST(test_options_add_to_a_grants_file_in_any_order),
        WORKSPACE_TEST(test_s5_a_grants_file_implies_nothing),
        WORKSPACE_TEST(test_s7_5_defaults_hold_nothing_private),
        WORKSPACE_TEST(test_what_is_no_grant_reaches_the_request),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
