// SPDX-License-Identifier: GPL-2.0-or-later
// The trace, from the data that the C files beside this folder print. Nothing here depends on the view.
//
// A frame is a line of a function. A stack is a list of frames, with a pool. A site is a stack in one process.
// An origin is the frame that names some stacks, with their pool: the stacks of one origin share a row.
/* global byId, countText, MILLISECOND, SECOND, secondsText */
/* exported allFrames, columns, countProcesses, data, findOrAdd, frameOfNode, frameOfPool, frameTitle,
   functionOfFrame, functions, groupTitle, highestOf, levelAt, momentAt, namingPosition, origins, parentNode, pathOf,
   processes, processGroups, stacks, sumOf, timeText, trackOf */
'use strict';

const data = JSON.parse(byId('data').textContent);

// Returns the item that has this key in a Map, which make(id) supplies if there is none.
function findOrAdd(map, key, make) {
	if (!map.has(key))
		map.set(key, make(map.size));
	return map.get(key);
}

const sumOf = (items, valueOf) => items.reduce((sum, item) => sum + valueOf(item), 0);
const highestOf = (items, valueOf) => items.reduce((highest, item) => Math.max(highest, valueOf(item)), 0);

const parentNode = node => data.nodes[2 * node];
const frameOfNode = node => data.nodes[2 * node + 1];

// A pool is drawn as one more frame, within the innermost.
const frameOfPool = pool => data.frames.length + pool;

function poolFrame(pool) {
	const name = `[${pool}]`;
	return { name, fullName: name, place: '', file: '', library: '', line: 0 };
}

const allFrames = [...data.frames, ...data.pools.map(poolFrame)];

// Gives each frame its function's id. Without a source file, only the library tells two of one name apart.
function readFunctions() {
	const found = new Map();
	for (const frame of allFrames) {
		const { name, fullName, file, library } = frame;
		const key = `${fullName}\n${file || library}`;
		frame.functionId = findOrAdd(found, key, id => ({ id, name, fullName, file, library })).id;
	}
	return [...found.values()];
}

const functions = readFunctions();
const functionOfFrame = Uint32Array.from(allFrames, frame => frame.functionId);

const frameTitle = frame => (frame.place ? `${frame.name} (${frame.place})` : frame.name);

function originOf(found, leaf, skipped, pool) {
	let node = leaf;
	for (let i = 0; i < skipped; i++)
		node = parentNode(node);
	const frame = allFrames[frameOfNode(node)];
	const title = pool ? `${frameTitle(frame)} as ${data.pools[pool]}` : frameTitle(frame);
	return findOrAdd(found, `${frame.functionId} ${frame.line} ${pool}`, id => ({ id, frame, pool, title }));
}

function readStacks() {
	const found = new Map();
	const list = data.stacks.map(([leaf, skipped, pool], id) => (
		{ id, leaf, skipped, pool, origin: originOf(found, leaf, skipped, pool), path: null }));
	return [list, [...found.values()]];
}

const [stacks, origins] = readStacks();

// The ids of a stack's frames, outermost first. Most stacks are never drawn, so this waits until it is asked.
function pathOf(stack) {
	if (stack.path)
		return stack.path;
	const path = stack.pool ? [frameOfPool(stack.pool)] : [];
	for (let node = stack.leaf; node; node = parentNode(node))
		path.push(frameOfNode(node));
	stack.path = path.reverse();
	return stack.path;
}

// Where in its path the frame is that names a stack.
const namingPosition = stack => pathOf(stack).length - 1 - stack.skipped - (stack.pool ? 1 : 0);

// The model's own sites come first, so a site's id is also the index of its tracks.
const siteRecords = [...data.sites, ...data.growingSites, ...data.refusedSites];
const processes = data.processes.map((process, id) => ({ ...process, id, sites: [] }));

// Each has a name, a total, and values by site unless they are all 0.
function readColumns() {
	const list = data.columns.map(column => ({ ...column, total: 0, values: null }));
	siteRecords.forEach((record, site) => {
		for (let i = 2; i < record.length; i += 2) {
			const column = list[record[i]];
			column.values = column.values || new Float64Array(siteRecords.length);
			column.values[site] = record[i + 1];
			column.total += record[i + 1];
		}
	});
	return new Map(list.map(column => [column.name, column]));
}

const columns = readColumns();

siteRecords.forEach(([stack, process], id) => processes[process].sites.push({ id, stack: stacks[stack] }));

// Lists of the processes that share a name, by that name.
function groupProcesses() {
	const found = new Map();
	for (const process of processes)
		findOrAdd(found, process.name, () => []).push(process);
	return found;
}

const processGroups = groupProcesses();

// A folded process stands for several.
const countProcesses = list => sumOf(list, process => process.count);
const groupTitle = members => `${members[0].name} \u00d7 ${countText(countProcesses(members))}`;

// A track is pairs of a moment and the change at it. A pool's items lie within the heap, so they are kept apart.
function trackOf(series, site) {
	if (series === 'mapped')
		return data.mapped[site.id] || [];
	const belongs = Boolean(site.stack.pool) === (series === 'pool');
	return (belongs && data.live[site.id]) || [];
}

function levelAt(track, moment) {
	let level = 0;
	for (let i = 0; i < track.length && track[i] <= moment; i += 2)
		level += track[i + 1];
	return level;
}

// The last moment at or before a time, or else the first.
const momentAt = time => Math.max(0, data.times.filter(each => each <= time).length - 1);

const LONG_RECORDING = 120 * SECOND;
const CLOCK_LENGTH = 'hh:mm:ss'.length;

// Since the start, or in a long recording the time of day.
function timeText(time) {
	const duration = data.times[data.times.length - 1];
	if (duration > LONG_RECORDING && data.startedAt)
		return new Date(data.startedAt + time / MILLISECOND).toTimeString().slice(0, CLOCK_LENGTH);
	return secondsText(time, duration < SECOND ? 3 : 2);
}
