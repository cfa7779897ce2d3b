/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The model as Perfetto heap profiles, in the form that heapprofd writes. */
#ifndef EXPORT_PERFETTO_H
#define EXPORT_PERFETTO_H

#include "model/model.h"

typedef int (*perfetto_write_fn)(void *context, struct mt_text bytes);

struct perfetto *perfetto_create(const struct model *model, perfetto_write_fn write, void *context);
/* What has changed since the last dump. */
int perfetto_dump(struct perfetto *perfetto, u64 time);
/* The last dump, the peak and the symbols. Frees @perfetto. */
int perfetto_finish(struct perfetto *perfetto);

#endif
