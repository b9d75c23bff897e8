/* The commands. Each takes the words after its name and returns the exit status. */
#pragma once

#include "base/arena.h"

/* For every command but `run`. */
enum { JB_EXIT_REFUSED = 1, JB_EXIT_USAGE = 2 };

int jb_command_run(jb_arena *arena, char *const *argv);
int jb_command_pool(jb_arena *arena, char *const *argv);
int jb_command_plan(jb_arena *arena, char *const *argv);
int jb_command_doctor(jb_arena *arena, char *const *argv);
int jb_command_conformance(jb_arena *arena, char *const *argv);
int jb_command_calibrate(jb_arena *arena, char *const *argv);
int jb_command_verify(jb_arena *arena, char *const *argv);
int jb_command_tee(jb_arena *arena, char *const *argv);
int jb_command_replay(jb_arena *arena, char *const *argv);
int jb_command_manifest(jb_arena *arena, char *const *argv);
int jb_command_mcp(jb_arena *arena, char *const *argv);
int jb_command_anchor(jb_arena *arena, char *const *argv);
int jb_command_key(jb_arena *arena, char *const *argv);
int jb_command_secret(jb_arena *arena, char *const *argv);
int jb_command_kv(jb_arena *arena, char *const *argv);
int jb_command_log(jb_arena *arena, char *const *argv);
int jb_command_report(jb_arena *arena, char *const *argv);
int jb_command_show(jb_arena *arena, char *const *argv);
