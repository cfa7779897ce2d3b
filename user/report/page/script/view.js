// SPDX-License-Identifier: GPL-2.0-or-later
// What the user has chosen. All of it is in the address, so that reload, Back and a link keep it.
/* global data, functions, isOffered, MAIN_SERIES, measures, origins, processes, processGroups, SERIES */
/* exported blankView, changeView, dependingOn, FIRST_ROWS, followAddress, PROCESS_FIELDS, VALUE_FIELDS, view,
   viewListeners, ZOOM_FIELDS */
'use strict';

const FIRST_ROWS = 50;

// A field's reader gets its text in the address, and returns undefined if this trace has no such thing.
const readText = text => text;
const readCount = text => (/^\d+$/.test(text) ? Number(text) : undefined);
const readIndex = list => text => (readCount(text) < list.length ? Number(text) : undefined);
const readIndexes = list => text => text.split('.').map(readIndex(list)).filter(index => index !== undefined);
const readMeasure = text => (measures.has(text) && isOffered(measures.get(text)) ? text : undefined);

function readGroup(text) {
	const process = processes[readCount(text)];
	const members = process ? processGroups.get(process.name) : [];
	return members.length > 1 ? members[0].id : undefined;
}

const VIEW_FIELDS = {
	process: { blank: null, read: readIndex(processes) },
	// The first of several processes of one name, which stands for them all.
	group: { blank: null, read: readGroup },
	measure: { blank: null, read: readMeasure },
	moment: { blank: null, read: readIndex(data.times) },
	inverted: { blank: false, read: text => text === 'true' },
	// The functions from the graph's root to the one that fills its width.
	zoom: { blank: [], read: readIndexes(functions) },
	search: { blank: '', read: readText },
	// The function whose callers and callees are listed.
	calls: { blank: null, read: readIndex(functions) },
	// The origin that is marked in the graph and the table.
	mark: { blank: null, read: readIndex(origins) },
	sort: { blank: '', read: readText },
	rows: { blank: FIRST_ROWS, read: readCount },
	// Origins whose stacks are listed. Each time that one is repeated, more of them are.
	open: { blank: [], read: readIndexes(origins) },
	processSort: { blank: '', read: readText },
	processRows: { blank: FIRST_ROWS, read: readCount },
	// The first process of each group whose members are listed.
	openGroups: { blank: [], read: readIndexes(processes) },
};

const view = {};
const viewListeners = [];
let lastGesture = null;

function blankView() {
	const blank = Object.fromEntries(Object.entries(VIEW_FIELDS).map(([name, field]) => [name, field.blank]));
	return { ...blank, measure: SERIES[MAIN_SERIES].whole };
}

function viewInAddress() {
	const parameters = new URLSearchParams(location.hash.slice(1));
	const found = blankView();
	for (const [name, field] of Object.entries(VIEW_FIELDS)) {
		const value = parameters.has(name) ? field.read(parameters.get(name)) : undefined;
		if (value !== undefined)
			found[name] = value;
	}
	return found;
}

const fieldText = value => (Array.isArray(value) ? value.join('.') : String(value));

// The measure is always there, so only the opening view has an empty address.
function addressOfView() {
	const parameters = new URLSearchParams();
	for (const [name, field] of Object.entries(VIEW_FIELDS)) {
		if (fieldText(view[name]) !== fieldText(field.blank))
			parameters.set(name, fieldText(view[name]));
	}
	return `#${parameters}`;
}

// A level needs a moment, and no other measure has one.
function applyView(changes) {
	Object.assign(view, changes);
	if (!measures.get(view.measure).isLevel)
		view.moment = null;
	else if (view.moment === null)
		view.moment = data.times.length - 1;
	viewListeners.forEach(listener => listener());
}

// Changes that follow each other with the same gesture, as the letters of a search do, are one step for Back.
function changeView(changes, gesture = null) {
	const continues = gesture !== null && gesture === lastGesture;
	lastGesture = gesture;
	applyView(changes);
	if (continues)
		history.replaceState(null, '', addressOfView());
	else if (addressOfView() !== location.hash)
		history.pushState(null, '', addressOfView());
}

function followAddress(openingView) {
	lastGesture = null;
	applyView(location.hash ? viewInAddress() : { ...blankView(), ...openingView });
}

// Returns a function that calls compute() only if one of the named fields has changed since its last call.
function dependingOn(fields, compute) {
	let lastKey = null;
	let result;
	return () => {
		const key = JSON.stringify(fields.map(name => view[name]));
		if (key !== lastKey) {
			lastKey = key;
			result = compute();
		}
		return result;
	};
}

const PROCESS_FIELDS = ['process', 'group'];
const VALUE_FIELDS = [...PROCESS_FIELDS, 'measure', 'moment'];
const ZOOM_FIELDS = ['inverted', 'zoom'];
