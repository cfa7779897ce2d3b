// SPDX-License-Identifier: GPL-2.0-or-later
// What the timeline draws: the shown processes' levels at each moment.
/* global data, dependingOn, findOrAdd, highestOf, isEveryProcess, isRecorded, measures, momentAt, PROCESS_FIELDS,
   SERIES, shownProcesses, shownSeries, shownSites, stacks, sumOf, totalOf, trackOf, view */
/* exported addUpTracks, highestMoment, LEVEL_FIELDS, shownLevels */
'use strict';

const LAYER_COLOURS = ['#4e79a7', '#f28e2b', '#59a14f', '#e15759', '#b07aa1'];
const REST_COLOUR = '#9aa0aa';

function addUpTracks(tracks) {
	const levels = data.times.map(() => 0);
	for (const track of tracks) {
		for (let i = 0; i < track.length; i += 2)
			levels[track[i]] += track[i + 1];
	}
	for (let moment = 1; moment < levels.length; moment++)
		levels[moment] += levels[moment - 1];
	return levels;
}

// The sum of its levels over all moments.
function areaOf(track) {
	let area = 0;
	for (let i = 0; i < track.length; i += 2)
		area += track[i + 1] * (data.times.length - track[i]);
	return area;
}

// Each is { origin, tracks, area }. Largest first.
function tracksByOrigin(series) {
	const found = new Map();
	for (const site of shownSites()) {
		const track = trackOf(series, site);
		if (!track.length)
			continue;
		const { origin } = site.stack;
		const entry = findOrAdd(found, origin, () => ({ origin, tracks: [], area: 0 }));
		entry.tracks.push(track);
		entry.area += areaOf(track);
	}
	return [...found.values()].sort((a, b) => b.area - a.area);
}

// The marked origin gets a layer however small it is, as a slow leak's would otherwise not.
function makeLayers(entries) {
	const isMarked = entry => entry.origin.id === view.mark;
	const ranked = [...entries.filter(isMarked), ...entries.filter(entry => !isMarked(entry))];
	const layers = ranked.slice(0, LAYER_COLOURS.length).map(({ origin, tracks }, index) => (
		{ title: origin.title, colour: LAYER_COLOURS[index], levels: addUpTracks(tracks) }));
	const rest = ranked.slice(LAYER_COLOURS.length).flatMap(entry => entry.tracks);
	if (rest.length)
		layers.push({ title: 'other sites', colour: REST_COLOUR, levels: addUpTracks(rest) });
	return layers;
}

// The first and last moment to draw. A short process would be a sliver of a long recording.
function shownSpan() {
	const last = data.times.length - 1;
	if (isEveryProcess())
		return { first: 0, last };
	const started = shownProcesses().reduce((earliest, process) => Math.min(earliest, process.started), Infinity);
	const ended = highestOf(shownProcesses(), process => process.ended);
	const first = Math.min(momentAt(started), last - 1);
	return { first, last: Math.min(momentAt(ended) + 1, last) };
}

// The heap's true peak may lie between two moments. A group has none, as its members peak at different times.
function shownPeak(series) {
	return series === 'heap' && view.group === null ? totalOf(stacks, measures.get('peak_space')) : 0;
}

const LEVEL_FIELDS = [...PROCESS_FIELDS, 'measure', 'mark'];

const shownLevels = dependingOn(LEVEL_FIELDS, () => {
	const series = shownSeries();
	const layers = makeLayers(tracksByOrigin(series));
	return {
		series,
		layers,
		isKnown: isRecorded(measures.get(SERIES[series].whole), shownProcesses()),
		total: data.times.map((time, moment) => sumOf(layers, layer => layer.levels[moment])),
		rss: addUpTracks(shownProcesses().map(process => data.rss[process.id] || [])),
		peak: shownPeak(series),
		...shownSpan(),
	};
});

function highestMoment() {
	const { total, first } = shownLevels();
	return Math.max(first, total.indexOf(Math.max(...total)));
}
