// SPDX-License-Identifier: GPL-2.0-or-later
// What the tables share: headings that sort, cells, and the row that lists more.
//
// A column is { key, heading, valueOf(item), fill(cell, item) }, and may have a className and isText.
// A sort is a column's key for its usual order, or that after a minus sign for the reverse.
/* global append, appendLink, changeView, countText, FIRST_ROWS, shareText, view */
/* exported appendWideCell, drawHeadings, drawMoreRow, drawRow, fillShare, readSort, sortItems, toggled */
'use strict';

const MORE_ROWS_FACTOR = 4;

function readSort(sort, tableColumns, usualKey) {
	const withKey = key => tableColumns.find(column => column.key === key);
	const named = withKey(sort.replace(/^-/, ''));
	const column = named || withKey(usualKey);
	const isReversed = Boolean(named) && sort.startsWith('-');
	return { column, isReversed, isAscending: Boolean(column.isText) !== isReversed };
}

// Numbers within names count as numbers, so that pid 99 comes before pid 100.
const collator = new Intl.Collator('en', { numeric: true });

function sortItems(items, { column, isAscending }) {
	const compare = column.isText ? collator.compare : (a, b) => a - b;
	const sign = isAscending ? 1 : -1;
	return [...items].sort((a, b) => sign * compare(column.valueOf(a), column.valueOf(b)));
}

// The field is the one of the view that holds this table's sort.
function drawHeadings(table, tableColumns, order, field) {
	const row = append(table, 'tr');
	for (const column of tableColumns) {
		const cell = append(row, 'th', { class: column.className || '', scope: 'col' });
		const isSorted = column === order.column;
		const next = isSorted && !order.isReversed ? `-${column.key}` : column.key;
		if (isSorted)
			cell.setAttribute('aria-sort', order.isAscending ? 'ascending' : 'descending');
		appendLink(cell, `sort ${column.key}`, column.heading, () => changeView({ [field]: next }));
	}
}

function drawRow(table, tableColumns, item) {
	const row = append(table, 'tr', { class: 'item' });
	for (const column of tableColumns)
		column.fill(append(row, 'td', { class: column.className || '' }), item);
	return row;
}

const appendWideCell = (table, tableColumns) => append(append(table, 'tr'), 'td', { class: 'wide', colspan: tableColumns.length });

function fillShare(cell, value, whole) {
	cell.classList.add('share');
	cell.style.setProperty('--share', `${100 * value / whole}%`);
	cell.textContent = shareText(value, whole);
}

// The field is the one of the view that holds how many rows this table shows.
function drawMoreRow(table, tableColumns, count, field) {
	const shown = view[field];
	if (count <= shown)
		return;
	const next = Math.min(count, Math.max(shown * MORE_ROWS_FACTOR, FIRST_ROWS));
	const text = `Show ${countText(next - shown)} more${next < count ? ` of ${countText(count - shown)}` : ''}`;
	appendLink(appendWideCell(table, tableColumns), 'more', text, () => {
		changeView({ [field]: next });
		focusRow(table, shown);
	});
}

function focusRow(table, index) {
	const row = table.querySelectorAll('.item:not(.member)')[index];
	if (row)
		row.querySelector('button').focus();
}

// The list with an id added, or without it if it was there.
const toggled = (ids, id) => (ids.includes(id) ? ids.filter(other => other !== id) : [...ids, id]);
