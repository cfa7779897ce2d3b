// SPDX-License-Identifier: GPL-2.0-or-later
// Which frames and stacks the search finds. Each frame is tested once, however many stacks have it.
/* global allFrames, data, dependingOn, frameOfNode, frameOfPool, frameTitle, parentNode, shareText, totalOf,
   valueText, view, ZOOM_FIELDS, zoomedStacks, zoomedTotal */
/* exported foundFrames, foundStacks, isSearching, matchedText */
'use strict';

// All that the page shows of a frame, anywhere.
function searchedText(frame) {
	const source = frame.line ? `${frame.file}:${frame.line}` : frame.file;
	return [frameTitle(frame), frame.fullName, source, frame.library].join('\n').toLowerCase();
}

const searchedTexts = dependingOn([], () => allFrames.map(searchedText));
const searchedWords = () => view.search.trim().toLowerCase();
const isSearching = () => searchedWords() !== '';

// By frame id.
const foundFrames = dependingOn(['search'], () => {
	const words = searchedWords();
	return searchedTexts().map(text => words !== '' && text.includes(words));
});

// By node: whether it or a caller is found. A node comes after its parent, so one pass is enough.
function findNodes(isFrameFound) {
	const found = new Uint8Array(data.nodes.length / 2);
	for (let node = 1; node < found.length; node++)
		found[node] = found[parentNode(node)] || isFrameFound[frameOfNode(node)];
	return found;
}

// Those within the zoom that have a found frame; without a search, all within the zoom.
const foundStacks = dependingOn(['search', ...ZOOM_FIELDS], () => {
	if (!isSearching())
		return zoomedStacks();
	const words = searchedWords();
	const isFrameFound = foundFrames();
	const isNodeFound = findNodes(isFrameFound);
	const isPoolFound = stack => isFrameFound[frameOfPool(stack.pool)] || stack.origin.title.toLowerCase().includes(words);
	return zoomedStacks().filter(stack => isNodeFound[stack.leaf] || (stack.pool && isPoolFound(stack)));
});

function matchedText() {
	if (!isSearching())
		return '';
	const matched = totalOf(foundStacks());
	const scope = view.zoom.length ? ' of the zoom' : '';
	return matched ? `${valueText(matched)} match, ${shareText(matched, zoomedTotal())}${scope}` : 'Nothing matches';
}
