// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/dwarf_package.h"

#define GNU_VERSION 2
#define STANDARD_VERSION 5

/* The index's tables, in the order in which they follow its header. */
struct tables {
	u64 nr_columns, nr_units, nr_slots;
	struct byte_reader ids, rows; /* by slot; rows count from 1, and 0 marks an empty slot */
	struct byte_reader columns; /* the section of each */
	struct byte_reader offsets, sizes; /* by row, and then by column */
};

static u32 read_u32(struct byte_reader *bytes)
{
	return read_little_endian(bytes, sizeof(u32));
}

static bool take_table(struct byte_reader *index, u64 count, size_t item_size,
		       struct byte_reader *table)
{
	if (count > bytes_left(index) / item_size)
		return false;
	*table = (struct byte_reader){ index->at, index->at + count * item_size };
	index->at = table->end;
	return true;
}

static bool read_tables(struct byte_reader index, struct tables *tables)
{
	u32 version = read_u32(&index);
	u64 nr_cells;

	if (version != GNU_VERSION && version != STANDARD_VERSION)
		return false;
	tables->nr_columns = read_u32(&index);
	tables->nr_units = read_u32(&index);
	tables->nr_slots = read_u32(&index);
	nr_cells = tables->nr_units * tables->nr_columns;
	return take_table(&index, tables->nr_slots, sizeof(u64), &tables->ids) &&
	       take_table(&index, tables->nr_slots, sizeof(u32), &tables->rows) &&
	       take_table(&index, tables->nr_columns, sizeof(u32), &tables->columns) &&
	       take_table(&index, nr_cells, sizeof(u32), &tables->offsets) &&
	       take_table(&index, nr_cells, sizeof(u32), &tables->sizes);
}

/* The slots are a hash table, but each unit is looked for only once. Returns 0 if it is not there. */
static u32 find_row(struct tables *tables, u64 wanted)
{
	while (bytes_left(&tables->ids)) {
		u64 id = read_little_endian(&tables->ids, sizeof(u64));
		u32 row = read_u32(&tables->rows);

		if (row && id == wanted)
			return row;
	}
	return 0;
}

static void read_row(struct tables *tables, u32 number, struct contribution *row)
{
	size_t skipped = (number - 1) * tables->nr_columns * sizeof(u32);

	tables->offsets.at += skipped;
	tables->sizes.at += skipped;
	memset(row, 0, NR_PACKAGE_COLUMNS * sizeof(*row));
	while (bytes_left(&tables->columns)) {
		u32 column = read_u32(&tables->columns);
		u32 offset = read_u32(&tables->offsets);
		u32 size = read_u32(&tables->sizes);

		if (column < NR_PACKAGE_COLUMNS)
			row[column] = (struct contribution){ offset, size };
	}
}

bool package_find_unit(struct byte_reader index, u64 id,
		       struct contribution row[NR_PACKAGE_COLUMNS])
{
	struct tables tables;
	u32 number;

	if (!read_tables(index, &tables))
		return false;
	number = find_row(&tables, id);
	if (!number || number > tables.nr_units)
		return false;
	read_row(&tables, number, row);
	return true;
}
