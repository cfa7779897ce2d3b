// SPDX-License-Identifier: GPL-2.0-or-later
// The table of sites: a row for each origin, over the stacks that are within the zoom and match the search.
/* global allFrames, append, appendLink, appendWideCell, byId, changeView, columnOf, counted, dependingOn,
   drawHeadings, drawMoreRow, drawRow, fillShare, findOrAdd, foundStacks, isRecorded, isSearching, measures,
   namingPosition, NOT_RECORDED, pathOf, readSort, redraw, SERIES, showCalls, shownMeasure, shownProcesses,
   shownSeries, sortItems, stackValues, toggled, totalOf, VALUE_FIELDS, valueText, view, ZOOM_FIELDS, zoomedTotal,
   zoomOfStack */
/* exported drawSites */
'use strict';

const FIRST_STACKS = 3;
const MORE_STACKS = 20;
// In a narrow window, the figures after this many give their room to the names.
const NARROW_FIGURES = 3;

// The chosen one first.
function tableMeasures() {
	const chosen = shownMeasure();
	const growth = chosen.name === 'growth_space' ? 'growth_rate' : 'growth_space';
	const related = [growth, ...SERIES[shownSeries()].related].map(name => measures.get(name));
	return [chosen, ...related.filter(measure => measure !== chosen && columnOf(measure).total > 0)];
}

// A row needs some of the chosen measure. Its other figures are of all its stacks, also those that have none.
const siteRows = dependingOn([...VALUE_FIELDS, ...ZOOM_FIELDS, 'search', 'mark'], () => {
	const byOrigin = new Map();
	for (const stack of foundStacks())
		findOrAdd(byOrigin, stack.origin, () => []).push(stack);
	const listed = tableMeasures();
	const totalsOf = list => listed.map(measure => totalOf(list, measure));
	const rows = [...byOrigin].map(([origin, list]) => ({ origin, stacks: list, totals: totalsOf(list) }));
	return rows.filter(row => row.totals[0] > 0);
});

function fillOrigin(cell, { origin }) {
	const toggle = () => changeView({ open: toggled(view.open, origin.id) });
	const button = appendLink(cell, `origin ${origin.id}`, origin.title, toggle);
	button.setAttribute('aria-expanded', view.open.includes(origin.id));
}

function figureColumn(measure, index) {
	return {
		key: measure.name,
		heading: measure.heading,
		className: index < NARROW_FIGURES ? '' : 'extra',
		valueOf: row => row.totals[index],
		fill: (cell, row) => cell.append(row.totals[index] ? measure.format(row.totals[index]) : '\u2013'),
	};
}

function siteColumns() {
	const [chosen, ...others] = tableMeasures().map(figureColumn);
	const name = { key: 'name', heading: 'Site', className: 'name', isText: true, valueOf: row => row.origin.title, fill: fillOrigin };
	const fill = (cell, row) => fillShare(cell, row.totals[0], zoomedTotal());
	return [name, chosen, { key: 'share', heading: 'Share', valueOf: chosen.valueOf, fill }, ...others];
}

function frameLine(frame) {
	const library = frame.line ? frame.library : '';
	return [frame.fullName, frame.place, library].filter(Boolean).join('  ');
}

function showInGraph(stack) {
	changeView({ zoom: zoomOfStack(stack), mark: stack.origin.id });
	byId('graph').querySelector('[tabindex="0"]').focus();
}

// Innermost first, with the frame that names it in bold.
function drawStack(cell, stack, value) {
	const block = append(cell, 'div', { class: 'stack' });
	append(block, 'span', { class: 'hint' }, valueText(value));
	appendLink(block, `zoom ${stack.id}`, 'Zoom to this stack', () => showInGraph(stack));
	const lines = append(block, 'pre', { tabindex: 0, 'data-key': `stack ${stack.id}` });
	const path = pathOf(stack);
	for (let i = path.length - 1; i >= 0; i--)
		append(lines, i === namingPosition(stack) ? 'b' : 'span', {}, `${frameLine(allFrames[path[i]])}\n`);
}

function drawStacks(cell, { origin, stacks: all }) {
	const values = stackValues(shownMeasure());
	const listed = all.filter(stack => values[stack.id] > 0).sort((a, b) => values[b.id] - values[a.id]);
	const timesExtended = view.open.filter(id => id === origin.id).length - 1;
	const limit = FIRST_STACKS + MORE_STACKS * timesExtended;

	appendLink(cell, `calls ${origin.id}`, 'Callers and callees', () => showCalls(origin.frame.functionId));
	append(cell, 'span', { class: 'hint' }, counted(listed.length, 'stack', 'stacks'));
	for (const stack of listed.slice(0, limit))
		drawStack(cell, stack, values[stack.id]);
	// The button has the key of the first stack that it adds, which so takes over its focus.
	if (listed.length > limit)
		appendLink(cell, `zoom ${listed[limit].id}`, 'More stacks', () => changeView({ open: [...view.open, origin.id] }));
}

function fillSites(table) {
	const tableColumns = siteColumns();
	const order = readSort(view.sort, tableColumns, view.measure);
	const rows = sortItems(siteRows(), order);
	const isMarked = row => row.origin.id === view.mark;

	drawHeadings(table, tableColumns, order, 'sort');
	for (const row of rows.filter((each, index) => index < view.rows || isMarked(each))) {
		drawRow(table, tableColumns, row).classList.toggle('chosen', isMarked(row));
		if (view.open.includes(row.origin.id))
			drawStacks(appendWideCell(table, tableColumns), row);
	}
	drawMoreRow(table, tableColumns, rows.length, 'rows');
}

function siteCountText() {
	if (!isRecorded(shownMeasure(), shownProcesses()))
		return NOT_RECORDED;
	const limits = [view.zoom.length ? ' within the zoom' : '', isSearching() ? ', of the stacks that match' : ''];
	return counted(siteRows().length, 'site', 'sites') + limits.join('');
}

const drawSites = dependingOn([...VALUE_FIELDS, ...ZOOM_FIELDS, 'search', 'mark', 'sort', 'rows', 'open'], () => {
	byId('site-count').textContent = siteCountText();
	redraw(byId('sites'), () => fillSites(byId('sites')));
});
