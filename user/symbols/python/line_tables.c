// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/python/line_tables.h"
#include "base/byte_reader.h"

#define CODE_UNIT_BYTES 2
#define NO_LINE_STEP (-128)

/* From 3.11, an entry's first byte has a mark, a form, and its code units less one. */
#define ENTRY_MARK 0x80
#define FORM_SHIFT 3
#define FORM_MASK 15
#define UNITS_MASK 7
enum form { FORM_ONE_LINE = 10, FORM_NO_COLUMNS = 13, FORM_LONG, FORM_NO_LINE };
/* Its numbers are in groups of bits, from the lowest. */
#define GROUP_BITS 6
#define MORE_GROUPS (1 << GROUP_BITS)

/* Up to 3.9: pairs of a step in bytes and a step in lines. The last line holds to the end. */
static u32 line_by_steps(struct byte_reader table, u32 line, u64 offset)
{
	u64 start = 0;

	while (bytes_left(&table)) {
		start += read_byte(&table);
		if (start > offset)
			break;
		line += (int8_t)read_byte(&table);
	}
	return line;
}

/* In 3.10: pairs of a range's size in bytes and the step to its line. */
static u32 line_by_ranges(struct byte_reader table, u32 line, u64 offset)
{
	u64 end = 0;

	while (bytes_left(&table)) {
		int8_t step;

		end += read_byte(&table);
		step = (int8_t)read_byte(&table);
		if (step != NO_LINE_STEP)
			line += step;
		if (end > offset)
			return step == NO_LINE_STEP ? 0 : line;
	}
	return 0;
}

/* The lowest bit is the sign. */
static u32 read_signed_groups(struct byte_reader *table)
{
	unsigned int shift = 0;
	u32 number = 0;
	u8 byte;

	do {
		byte = read_byte(table);
		number |= (u32)(byte % MORE_GROUPS) << shift;
		shift += GROUP_BITS;
	} while (byte & MORE_GROUPS && shift < 8 * sizeof(number));
	return number & 1 ? -(number >> 1) : number >> 1;
}

static u32 read_line_step(struct byte_reader *table, enum form form)
{
	if (form == FORM_NO_COLUMNS || form == FORM_LONG)
		return read_signed_groups(table);
	return form > FORM_ONE_LINE && form < FORM_NO_COLUMNS ? form - FORM_ONE_LINE : 0;
}

static u32 line_by_entries(struct byte_reader table, u32 line, u64 offset)
{
	u64 end = 0;

	while (bytes_left(&table)) {
		u8 first = read_byte(&table);
		enum form form = first >> FORM_SHIFT & FORM_MASK;

		/* The rest of an entry is its columns. */
		if (!(first & ENTRY_MARK))
			continue;
		line += read_line_step(&table, form);
		end += CODE_UNIT_BYTES * ((first & UNITS_MASK) + 1ULL);
		if (end > offset)
			return form == FORM_NO_LINE ? 0 : line;
	}
	return 0;
}

u32 python_line(u32 version, struct mt_text table, u32 first_line, s32 instruction)
{
	struct byte_reader reader = { table.data, (const u8 *)table.data + table.size };

	/* The frame has yet to begin. */
	if (instruction < 0)
		return instruction >= -CODE_UNIT_BYTES ? first_line : 0;
	if (version < PYTHON_VERSION(3, 10))
		return line_by_steps(reader, first_line, instruction);
	if (version == PYTHON_VERSION(3, 10))
		return line_by_ranges(reader, first_line, (u64)instruction * CODE_UNIT_BYTES);
	return line_by_entries(reader, first_line, instruction);
}
