// SPDX-License-Identifier: GPL-2.0-or-later
// The flame graph: its boxes, their marks, and moving among them.
/* global allFrames, append, byId, changeView, childrenOf, countText, dependingOn, foundFrames, functions, highestOf,
   isRecorded, isShortcut, matchedText, namesOrigin, NOT_RECORDED, origins, scrollWithin, selectionText, shareText,
   shownMeasure, shownProcesses, shownTotal, sizeText, treeRoot, VALUE_FIELDS, valueText, view, ZOOM_FIELDS,
   zoomedTotal, zoomOfBranch */
/* exported drawGraph, startGraph */
'use strict';

const BOX_HEIGHT = 18;
const NARROWEST_BOX_PERCENT = 0.2;
const FIRST_HUE = 12;
const NR_HUES = 38;
const MAX_LISTED_LINES = 6;
const GRAPH_HELP = 'Click a frame, or use the arrow keys and Enter, to zoom in and list its callers and callees.';

// The drawn branches by their elements, and the other way round. Parents come before their children.
const branchOfBox = new Map();
const boxOfBranch = new Map();

function hueOf(name) {
	const hash = [...name].reduce((sum, letter) => (sum * 31 + letter.codePointAt(0)) % 9973, 0);
	return FIRST_HUE + hash % NR_HUES;
}

function placeOfBranch(branch) {
	const { file, library } = functions[branch.functionId];
	const lines = [...new Set([...branch.frames].map(id => allFrames[id].line))].filter(Boolean).sort((a, b) => a - b);
	const listed = lines.slice(0, MAX_LISTED_LINES).join(', ') + (lines.length > MAX_LISTED_LINES ? '\u2026' : '');
	return [listed ? `${file}:${listed}` : file, library].filter(Boolean).join(' in ');
}

function describeBranch(branch) {
	const amount = `${valueText(branch.value)}, ${shareText(branch.value, shownTotal())}`;
	const parts = branch.parent ? [amount, functions[branch.functionId].fullName, placeOfBranch(branch)] : [amount];
	return parts.filter(Boolean).join(' \u00b7 ');
}

function drawBox(branch, left, width) {
	const name = branch.parent ? functions[branch.functionId].name : 'all';
	const box = append(byId('graph'), 'div', {
		role: 'treeitem',
		tabindex: -1,
		class: branch.depth < view.zoom.length ? 'above' : '',
		style: `left: ${left}%; width: ${width}%; top: ${branch.depth * BOX_HEIGHT}px; --hue: ${hueOf(name)}`,
		'aria-level': branch.depth + 1,
		'aria-describedby': 'frame',
	}, name);
	branchOfBox.set(box, branch);
	boxOfBranch.set(branch, box);
}

// The branches down to the zoomed one take the whole width.
function drawBranch(branch, left, width) {
	const isAboveZoom = branch.depth < view.zoom.length;
	let edge = left;

	drawBox(branch, left, width);
	for (const child of childrenOf(branch)) {
		if (isAboveZoom && child.functionId !== view.zoom[branch.depth])
			continue;
		const childWidth = isAboveZoom ? width : width * child.value / branch.value;
		if (childWidth < NARROWEST_BOX_PERCENT)
			break;
		drawBranch(child, edge, childWidth);
		edge += childWidth;
	}
}

// Only one box is a stop for Tab, so that the graph takes one key to cross.
function makeTabStop(box) {
	for (const other of byId('graph').querySelectorAll('[tabindex="0"]'))
		other.tabIndex = -1;
	box.tabIndex = 0;
}

const drawBoxes = dependingOn([...VALUE_FIELDS, ...ZOOM_FIELDS], () => {
	const graph = byId('graph');
	const hadFocus = graph.contains(document.activeElement);

	graph.textContent = '';
	branchOfBox.clear();
	boxOfBranch.clear();
	if (treeRoot().value > 0)
		drawBranch(treeRoot(), 0, 100);
	const drawn = [...boxOfBranch.keys()];
	graph.style.height = `${highestOf(drawn, branch => branch.depth + 1) * BOX_HEIGHT}px`;
	byId('frame').textContent = drawn.length ? GRAPH_HELP : '';
	if (!drawn.length)
		return;
	const zoomed = boxOfBranch.get(drawn[Math.min(view.zoom.length, drawn.length - 1)]);
	makeTabStop(zoomed);
	scrollWithin(byId('graph-scroller'), zoomed);
	if (hadFocus)
		zoomed.focus({ preventScroll: true });
});

const markOrigin = dependingOn([...VALUE_FIELDS, ...ZOOM_FIELDS, 'mark'], () => {
	for (const [branch, box] of boxOfBranch)
		box.classList.toggle('chosen', view.mark !== null && namesOrigin(branch, origins[view.mark]));
	const first = byId('graph').querySelector('.chosen');
	if (first && !view.zoom.length)
		scrollWithin(byId('graph-scroller'), first);
});

const markMatches = dependingOn([...VALUE_FIELDS, ...ZOOM_FIELDS, 'search'], () => {
	const isFound = foundFrames();
	for (const [branch, box] of boxOfBranch)
		box.classList.toggle('match', [...branch.frames].some(frame => isFound[frame]));
	byId('matched').textContent = matchedText();
});

function statusText() {
	if (!isRecorded(shownMeasure(), shownProcesses()))
		return `${selectionText()}: ${NOT_RECORDED}`;
	const whole = `${selectionText()}: ${valueText(shownTotal())}`;
	if (!view.zoom.length)
		return whole;
	return `${whole}; in the zoom, ${valueText(zoomedTotal())} (${shareText(zoomedTotal(), shownTotal())})`;
}

function drawGraph() {
	byId('status').textContent = statusText();
	byId('status').title = shownMeasure().format === sizeText ? `${countText(shownTotal())} bytes` : '';
	byId('unzoom').hidden = !view.zoom.length;
	byId('inverted').checked = view.inverted;
	drawBoxes();
	markOrigin();
	markMatches();
}

const zoomTo = branch => changeView({ zoom: zoomOfBranch(branch), calls: branch.functionId });

// The next drawn branch at the same depth, to the right for 1 and to the left for -1.
function branchBeside(branch, step) {
	const level = [...boxOfBranch.keys()].filter(other => other.depth === branch.depth);
	return level[level.indexOf(branch) + step];
}

function focusBranch(branch) {
	if (boxOfBranch.has(branch))
		boxOfBranch.get(branch).focus();
}

const GRAPH_KEYS = {
	ArrowUp: branch => focusBranch(branch.parent),
	ArrowDown: branch => focusBranch(childrenOf(branch).find(child => boxOfBranch.has(child))),
	ArrowLeft: branch => focusBranch(branchBeside(branch, -1)),
	ArrowRight: branch => focusBranch(branchBeside(branch, 1)),
	Home: () => focusBranch(treeRoot()),
	Enter: zoomTo,
	' ': zoomTo,
	Escape: () => changeView({ zoom: [] }),
};

function onGraph(type, handle) {
	byId('graph').addEventListener(type, event => {
		if (branchOfBox.has(event.target))
			handle(branchOfBox.get(event.target), event);
	});
}

function describeBox(branch, { target }) {
	target.title = describeBranch(branch);
	byId('frame').textContent = target.title;
}

function pressGraphKey(branch, event) {
	if (!GRAPH_KEYS[event.key] || isShortcut(event))
		return;
	event.preventDefault();
	GRAPH_KEYS[event.key](branch);
}

// The button goes when it has been pressed, so it hands the focus on.
function zoomOut() {
	changeView({ zoom: [] });
	focusBranch(treeRoot());
}

function startGraph() {
	onGraph('click', zoomTo);
	onGraph('keydown', pressGraphKey);
	onGraph('mouseover', describeBox);
	onGraph('focusin', describeBox);
	onGraph('focusin', (branch, event) => makeTabStop(event.target));
	byId('unzoom').onclick = zoomOut;
	byId('inverted').onchange = event => changeView({ inverted: event.target.checked, zoom: [] });
}
