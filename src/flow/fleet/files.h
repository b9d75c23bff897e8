/* The names in a fleet's folder, and the ways in which its files are read and written. */
#pragma once

#include <stdio.h>
#include <sys/stat.h>

#include "codec/json.h"

#define JB_FLEET_RECORD_FILE "fleet.json"
#define JB_FLEET_ENTRIES_FILE "items.jsonl"
#define JB_FLEET_JOB_FILE "job.json"
#define JB_FLEET_OUTPUT_FOLDER "output"
#define JB_FLEET_WORK_FOLDER "unfinished"
#define JB_FLEET_JOURNAL_FILE "journal"   /* in the last */
#define JB_FLEET_ROUND_PREFIX "joulebox-" /* there too: the folder of a job array, and its name */

/* A buffered writer on a copy of `fd`. NULL with errno set. */
FILE *jb_stream_on(int fd);
void jb_stream_drop(FILE **stream);

JB_MUST_USE jb_status jb_read_at(int fd, uint64_t offset, void *out, size_t size, jb_error *err);

/* A numbered line is "NUMBER REST". The writer makes one call, and fails with errno set. */
JB_MUST_USE bool jb_numbered_write(int fd, uint64_t number, jb_bytes rest, uint64_t *written);
JB_MUST_USE bool jb_numbered_read(jb_bytes line, uint64_t *number, jb_bytes *rest);

/* Opens a regular file for reading. A missing one is JB_E_NOT_FOUND. Errors name the file. */
JB_MUST_USE jb_status jb_plain_open(int folder_fd, const char *name, int *fd, jb_error *err);
JB_MUST_USE jb_status jb_document_read(jb_arena *arena, int folder_fd, const char *name,
                                       jb_json **out, jb_error *err);

/* Opens a folder, and makes it if it is missing. */
JB_MUST_USE jb_status jb_subfolder_open(int folder_fd, const char *name, mode_t mode, int *fd,
                                        jb_error *err);

/* The names in a folder that start with `prefix`. */
JB_MUST_USE jb_status jb_subfolder_list(jb_arena *arena, int folder_fd, const char *prefix,
                                        jb_strings *out, jb_error *err);

/* Removes a folder and all in it, as far as it can. It follows no link. */
void jb_subfolder_remove(int folder_fd, const char *name);
