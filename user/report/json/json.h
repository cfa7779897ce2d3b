/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Between the files of the JSON report. Programs depend on its keys: add, and never rename. */
#ifndef REPORT_JSON_JSON_H
#define REPORT_JSON_JSON_H

#include "report/report.h"

#include <json-c/json.h>

/* members.c */
/* For this and the other add_*(), @key is NULL if @parent is a list. Returns @value. */
json_object *add_member(json_object *parent, const char *key, json_object *value);
json_object *add_object(json_object *parent, const char *key);
json_object *add_list(json_object *parent, const char *key);
void add_null(json_object *parent, const char *key);
void add_number(json_object *parent, const char *key, s64 value);
void add_number_if(bool is_known, json_object *parent, const char *key, s64 value);
void add_flag(json_object *parent, const char *key, bool value);
/* An empty text stands for one that is not known. */
void add_text(json_object *parent, const char *key, const char *text);
void add_time(const struct report *report, json_object *parent, const char *key, u64 time);
/* The frame that names @stack, or null if that is 0. */
void add_naming_frame(const struct report *report, json_object *parent, const char *key, u32 stack);
/* Its pid, and what tells it from others that have the same one. */
void add_identity(const struct report *report, json_object *parent, const struct process *process);
void add_identity_at(const struct report *report, json_object *parent, u32 pid, u64 time);
void add_stack(const struct report *report, json_object *parent, u32 stack, u32 pool);
void add_values(const struct report *report, json_object *parent, const u64 *values);

/* findings.c */
void fill_findings(const struct report *report, json_object *list);
void fill_growths(const struct report *report, json_object *list, const growth_list *growths);
void fill_oom_kills(const struct report *report, json_object *list);
void fill_failures(const struct report *report, json_object *list);

/* reach.c */
void fill_holders(const struct report *report, json_object *list);
void add_pointer_scan(const struct report *report, json_object *parent, const struct reach *reach);

/* machine.c */
void add_culprit(json_object *parent, const struct culprit *culprit);
void fill_books(const struct report *report, json_object *list);

/* processes.c */
void add_together(const struct report *report, json_object *root);
void fill_processes(const struct report *report, json_object *list);
void fill_cgroups(const struct report *report, json_object *list);

#endif
