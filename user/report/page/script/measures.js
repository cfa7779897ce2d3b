// SPDX-License-Identifier: GPL-2.0-or-later
// What can be shown, and in what words.
/* global columns, countText, data, rateText, secondsText, sizeText */
/* exported columnOf, hasHeap, hasTimeline, isOffered, isRecorded, MAIN_SERIES, measures, SERIES */
'use strict';

// name:      of the column, and in the address
// heading:   over a column of a table, where the title would be too long
// isLevel:   it is read from the timeline, at the picked moment
// isRare:    most traces have none of it, and then it is not offered
// isOptional: it is offered only if it was recorded
// needsScan: it comes from a reading of the page tables
// unless:    a column that makes it needless, if their totals are the same
const MEASURE_GROUPS = {
	Heap: [
		{ name: 'peak_space', title: 'Heap at the peak', heading: 'At the peak' },
		{ name: 'live_space', title: 'Live at the end' },
		{ name: 'live_objects', title: 'Blocks live at the end', heading: 'Live blocks', format: countText },
		{ name: 'inuse_space', title: 'Never freed, with suppressed and dropped by exec', heading: 'Never freed',
			unless: 'live_space' },
		{ name: 'inuse_objects', title: 'Blocks never freed', format: countText, unless: 'live_objects' },
		{ name: 'alloc_space', title: 'Bytes allocated', heading: 'Allocated' },
		{ name: 'alloc_objects', title: 'Allocations', format: countText },
		{ name: 'temporary_objects', title: 'Temporary allocations', heading: 'Temporary', format: countText },
		{ name: 'touched_space', title: 'Live and resident', heading: 'Resident', needsScan: true },
		{ name: 'idle_space', title: 'Live and idle', heading: 'Idle', needsScan: true },
		{ name: 'swapped_space', title: 'Live and in swap', heading: 'In swap', needsScan: true, isRare: true },
		{ name: 'pinned_space', title: 'Free bytes pinned by live blocks', heading: 'Pinned', isRare: true },
		{ name: 'heap_level', title: 'Heap at a moment', heading: 'At the moment', isLevel: true },
	],
	Trouble: [
		{ name: 'lost_space', title: 'Lost: no pointer reaches it', heading: 'Lost', isOptional: true },
		{ name: 'lost_objects', title: 'Blocks lost', heading: 'Lost blocks', format: countText, isOptional: true },
		{ name: 'growth_space', title: 'Growth over the run', heading: 'Growth', isRare: true },
		{ name: 'growth_rate', title: 'Growth an hour', format: rateText, isRare: true },
		{ name: 'refused_space', title: 'Failed requests, the largest of each stack', heading: 'Refused', isRare: true },
		{ name: 'wrong_frees', title: 'Double and invalid frees', heading: 'Wrong frees', format: countText, isRare: true },
	],
	Mappings: [
		{ name: 'mapped_space', title: 'Mapped at the end' },
		{ name: 'mmap_space', title: 'Bytes ever mapped', heading: 'Ever mapped' },
		{ name: 'touched_mapped_space', title: 'Mapped and resident', needsScan: true, isRare: true },
		{ name: 'mapped_level', title: 'Mapped at a moment', heading: 'At the moment', isLevel: true },
	],
	Pools: [
		{ name: 'pool_inuse_space', title: 'Pool bytes live at the end', heading: 'Live in pools' },
		{ name: 'pool_inuse_objects', title: 'Pool items live at the end', heading: 'Live items', format: countText },
		{ name: 'pool_alloc_space', title: 'Pool bytes allocated', heading: 'Allocated' },
		{ name: 'pool_alloc_objects', title: 'Pool allocations', heading: 'Allocations', format: countText },
		{ name: 'pool_level', title: 'Pools at a moment', heading: 'At the moment', isLevel: true },
	],
	Kernel: [
		{ name: 'kernel_space', title: 'Held by the kernel at the end', heading: 'In the kernel', isRare: true },
		{ name: 'kernel_peak_space', title: 'Held by the kernel at its peak', heading: 'Kernel at peak', isRare: true },
	],
	Samples: [
		{ name: 'page_faults', title: 'Page faults', format: countText },
		{ name: 'cpu', title: 'CPU time', format: secondsText },
		{ name: 'samples', title: 'CPU samples', format: countText },
	],
};

// whole: the measure for the whole recording; related: those that the table of sites shows beside the chosen one.
const SERIES = {
	heap: { title: 'heap', whole: 'peak_space', related: ['peak_space', 'live_space', 'alloc_space', 'alloc_objects'] },
	mapped: { title: 'mapped', whole: 'mapped_space', related: ['mapped_space', 'mmap_space'] },
	pool: { title: 'pools', whole: 'pool_inuse_space', related: ['pool_inuse_space', 'pool_inuse_objects', 'pool_alloc_space'] },
};

const hasHeap = columns.get('alloc_space').total > 0;
const hasTimeline = data.times.length > 1;
const MAIN_SERIES = hasHeap || !columns.get('mmap_space').total ? 'heap' : 'mapped';
const SERIES_OF_GROUP = { Heap: 'heap', Mappings: 'mapped', Pools: 'pool' };

function listMeasures() {
	const list = Object.entries(MEASURE_GROUPS).flatMap(([group, members]) => members.map(measure => (
		{ group, series: SERIES_OF_GROUP[group], heading: measure.title, format: sizeText, ...measure })));
	return new Map(list.map(measure => [measure.name, measure]));
}

const measures = listMeasures();

// For a level, this is the column that tells whether its series was recorded.
const columnOf = measure => columns.get(measure.isLevel ? SERIES[measure.series].whole : measure.name);

function isOffered(measure) {
	const column = columnOf(measure);
	if (measure.isLevel && !hasTimeline)
		return false;
	if (measure.group === 'Pools' || measure.isOptional)
		return column.isRecorded;
	if (measure.unless)
		return column.total !== columns.get(measure.unless).total;
	return !measure.isRare || column.total > 0;
}

// In an incomplete trace, a process without a heap is more likely one whose allocator was not seen.
function isRecorded(measure, shownProcesses) {
	if (!columnOf(measure).isRecorded)
		return false;
	if (measure.needsScan)
		return shownProcesses.some(process => process.wasScanned);
	return measure.group !== 'Heap' || data.isComplete || shownProcesses.some(process => process.peakHeap);
}
