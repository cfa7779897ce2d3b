// SPDX-License-Identifier: GPL-2.0-or-later
// The table of processes. Those of one name share a row, which can be opened.
/* global amountText, append, appendLink, byId, changeView, columns, countProcesses, countText, dependingOn,
   drawHeadings, drawMoreRow, drawRow, findOrAdd, groupTitle, hasHeap, highestOf, isEveryProcess, isRecorded,
   measures, NOT_RECORDED, PROCESS_FIELDS, processes, processGroups, readSort, redraw, sortItems, sumOf, toggled,
   view */
/* exported chooseProcesses, drawProcesses, EVERY_PROCESS, isShownRow, processOrder, processRows, startProcesses */
'use strict';

function ownTotal(process, name) {
	const { values } = columns.get(name);
	return values ? sumOf(process.sites, site => values[site.id]) : 0;
}

const wasRecorded = name => members => isRecorded(measures.get(name), members);

// Peaks come at different times and cannot be added up, so a group shows its highest.
const PEAK_RSS = { key: 'rss', heading: 'Peak RSS', isPeak: true, of: process => process.peakRss,
	isKnown: members => members.some(process => process.peakRss) };
const PEAK_HEAP = { key: 'heap', heading: 'Peak heap', isPeak: true, of: process => process.peakHeap,
	isKnown: wasRecorded('peak_space') };
const LIVE_AT_END = { key: 'live', heading: 'Live at end', of: process => ownTotal(process, 'live_space'),
	isKnown: wasRecorded('live_space') };
const MAPPED_AT_END = { key: 'mapped', heading: 'Mapped', of: process => ownTotal(process, 'mapped_space'),
	isKnown: wasRecorded('mapped_space') };
const PROCESS_FIGURES = [PEAK_RSS, PEAK_HEAP, ...hasHeap ? [LIVE_AT_END] : [], MAPPED_AT_END];

// A row has one process, or several and a row for each of them.
function makeProcessRow(members) {
	const isGroup = members.length > 1;
	const [first] = members;
	const folded = first.count > 1 ? `, for ${countText(first.count)} folded together` : '';
	return {
		members,
		title: isGroup ? groupTitle(members) : first.title + folded,
		choice: isGroup ? { process: null, group: first.id } : { process: first.id, group: null },
		figures: PROCESS_FIGURES.map(figure => (figure.isPeak ? highestOf : sumOf)(members, figure.of)),
		memberRows: isGroup ? members.map(member => makeProcessRow([member])) : [],
	};
}

const processRows = [...processGroups.values()].map(makeProcessRow);
const isShownRow = row => row.choice.process === view.process && row.choice.group === view.group;

// Another process has other stacks, so the zoom and the mark go.
const chooseProcesses = choice => changeView({ ...choice, zoom: [], mark: null, calls: null });
const EVERY_PROCESS = { process: null, group: null };

function fatesText(members) {
	const byFate = new Map();
	for (const process of members)
		findOrAdd(byFate, process.fate, () => []).push(process);
	if (byFate.size === 1)
		return members[0].fate;
	return [...byFate].map(([fate, list]) => `${countText(countProcesses(list))} ${fate}`).join(', ');
}

const allShare = (members, key) => members.every(process => process[key] === members[0][key]);

// A user or a cgroup that all of several processes share does not help to choose among them.
const differIn = key => !allShare(processes.filter(process => process[key]), key);
const TELLING_DETAILS = ['user', 'cgroup'].filter(key => processes.length === 1 || differIn(key));

function detailsText(members) {
	const known = TELLING_DETAILS.filter(key => members[0][key] && allShare(members, key));
	return [fatesText(members), ...known.map(key => `${key} ${members[0][key]}`)].join(', ');
}

function appendGroupToggle(cell, { choice, title }) {
	const toggle = () => changeView({ openGroups: toggled(view.openGroups, choice.group) });
	const button = appendLink(cell, `open ${choice.group}`, '', toggle);
	button.setAttribute('aria-expanded', view.openGroups.includes(choice.group));
	button.setAttribute('aria-label', `List ${title}`);
}

function fillProcessName(cell, row) {
	if (row.memberRows.length)
		appendGroupToggle(cell, row);
	appendLink(cell, JSON.stringify(row.choice), row.title, () => chooseProcesses(row.choice));
	append(cell, 'div', { class: 'hint' }, detailsText(row.members));
}

function fillProcessFigure(cell, row, index) {
	const figure = PROCESS_FIGURES[index];
	if (!figure.isKnown(row.members)) {
		append(cell, 'span', { class: 'hint' }, NOT_RECORDED);
		return;
	}
	cell.append(amountText(row.figures[index]));
	if (row.memberRows.length && row.figures[index])
		append(cell, 'div', { class: 'hint' }, figure.isPeak ? 'highest' : 'in all');
}

const PROCESS_COLUMNS = [
	{ key: 'name', heading: 'Process', className: 'name', isText: true, valueOf: row => row.title, fill: fillProcessName },
	...PROCESS_FIGURES.map(({ key, heading }, index) => (
		{ key, heading, valueOf: row => row.figures[index], fill: (cell, row) => fillProcessFigure(cell, row, index) })),
];

function drawProcessRow(table, row) {
	const element = drawRow(table, PROCESS_COLUMNS, row);
	const hidesShown = !view.openGroups.includes(row.choice.group) && row.memberRows.some(isShownRow);
	element.classList.toggle('chosen', processes.length > 1 && (isShownRow(row) || hidesShown));
	element.onclick = event => {
		if (!event.target.closest('button'))
			chooseProcesses(row.choice);
	};
	return element;
}

const processOrder = sort => readSort(sort, PROCESS_COLUMNS, PEAK_RSS.key);

function fillProcesses(table) {
	const order = processOrder(view.processSort);
	drawHeadings(table, PROCESS_COLUMNS, order, 'processSort');
	for (const row of sortItems(processRows, order).slice(0, view.processRows)) {
		drawProcessRow(table, row);
		if (!view.openGroups.includes(row.choice.group))
			continue;
		for (const member of sortItems(row.memberRows, order))
			drawProcessRow(table, member).classList.add('member');
	}
	drawMoreRow(table, PROCESS_COLUMNS, processRows.length, 'processRows');
}

const drawProcesses = dependingOn([...PROCESS_FIELDS, 'processSort', 'processRows', 'openGroups'], () => {
	byId('all-processes').hidden = isEveryProcess() || processes.length <= 1;
	redraw(byId('processes'), () => fillProcesses(byId('processes')));
});

// With one process there is nothing to choose, so the timeline gets the room.
function startProcesses() {
	byId('all-processes').onclick = () => chooseProcesses(EVERY_PROCESS);
	byId('process-list').hidden = !processes.length;
	if (processes.length <= 1)
		byId('site-list').after(byId('process-list'));
}
