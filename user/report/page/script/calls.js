// SPDX-License-Identifier: GPL-2.0-or-later
// The callers and callees of one function, over every place where it is in the graph, zoomed or not.
/* global append, appendLink, byId, changeView, dependingOn, fillShare, findOrAdd, functionOfFrame, functions, NONE,
   pathOf, shareText, shownMeasure, shownTotal, stackValues, treeRoot, VALUE_FIELDS, valueText, view */
/* exported drawCalls, showCalls, startCalls */
'use strict';

// A recursive function is in a stack several times, and the stack counts once for each neighbour.
function addNeighbour(totals, frame, stack, value) {
	if (frame === undefined)
		return;
	const total = findOrAdd(totals, functionOfFrame[frame], () => ({ value: 0, lastStack: null }));
	if (total.lastStack !== stack)
		total.value += value;
	total.lastStack = stack;
}

function addCallsOfStack(calls, stack, value) {
	const path = pathOf(stack);
	const innermost = path.length - (stack.pool ? 2 : 1);
	let isPresent = false;

	for (let i = 0; i < path.length; i++) {
		if (functionOfFrame[path[i]] !== view.calls)
			continue;
		isPresent = true;
		addNeighbour(calls.callers, path[i - 1], stack, value);
		addNeighbour(calls.callees, path[i + 1], stack, value);
		if (i === innermost)
			calls.own += value;
	}
	if (isPresent)
		calls.total += value;
}

function findCalls() {
	const values = stackValues(shownMeasure());
	const calls = { total: 0, own: 0, callers: new Map(), callees: new Map() };
	for (const stack of treeRoot().stacks)
		addCallsOfStack(calls, stack, values[stack.id]);
	return calls;
}

function drawNeighbour(table, id, value, whole) {
	const { name, fullName, library } = functions[id];
	const row = append(table, 'tr');
	const cell = append(row, 'td', { class: 'name' });

	appendLink(cell, id, name, () => showCalls(id)).title = fullName;
	if (!name.startsWith(library))
		append(cell, 'span', { class: 'hint' }, ` ${library}`);
	append(row, 'td', {}, valueText(value));
	fillShare(append(row, 'td'), value, whole);
}

function drawNeighbours(table, title, totals, whole) {
	table.textContent = '';
	const head = append(table, 'tr');
	append(head, 'th', { class: 'name' }, totals.size ? title : `${title}: ${NONE}`);
	append(head, 'th', {}, shownMeasure().heading);
	append(head, 'th', {}, 'Share');
	for (const [id, { value }] of [...totals].sort((a, b) => b[1].value - a[1].value))
		drawNeighbour(table, id, value, whole);
}

const drawCalls = dependingOn([...VALUE_FIELDS, 'calls'], () => {
	byId('calls').hidden = view.calls === null;
	if (view.calls === null)
		return;
	const { total, own, callers, callees } = findCalls();
	byId('function').textContent = functions[view.calls].name;
	byId('function-totals').textContent =
		`${valueText(total)} with its callees (${shareText(total, shownTotal())}), ${valueText(own)} by itself`;
	drawNeighbours(byId('callers'), 'Callers', callers, total);
	drawNeighbours(byId('callees'), 'Callees', callees, total);
});

function showCalls(functionId) {
	changeView({ calls: functionId });
	byId('function').focus();
}

function startCalls() {
	byId('close-calls').onclick = () => changeView({ calls: null });
}
