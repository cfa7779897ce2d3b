/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The model as one pprof profile. */
#ifndef EXPORT_PPROF_H
#define EXPORT_PPROF_H

#include "formats/output.h"
#include "model/model.h"

int pprof_write(const struct model *model, struct output *output);

#endif
