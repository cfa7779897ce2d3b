// SPDX-License-Identifier: GPL-2.0-or-later
// The processes, stacks and figures that the view selects.
/* global amountText, columns, data, dependingOn, findOrAdd, functionOfFrame, groupTitle, levelAt, MAIN_SERIES,
   measures, pathOf, PROCESS_FIELDS, processes, processGroups, SERIES, stacks, sumOf, timeText, trackOf, VALUE_FIELDS,
   view, ZOOM_FIELDS */
/* exported frameAtDepth, isEveryProcess, processesOf, selectionText, shownMeasure, shownProcesses, shownSeries,
   shownSites, shownTotal, siteReader, stackValues, totalOf, valueText, zoomedStacks, zoomedTotal */
'use strict';

function processesOf({ process, group }) {
	if (process !== null)
		return [processes[process]];
	return group === null ? processes : processGroups.get(processes[group].name);
}

const isEveryProcess = () => view.process === null && view.group === null;
const shownMeasure = () => measures.get(view.measure);
const shownProcesses = () => processesOf(view);
const shownSites = dependingOn(PROCESS_FIELDS, () => shownProcesses().flatMap(process => process.sites));

// What the timeline stacks. Growth, for one, can be of any series, so then the marked origin decides.
const shownSeries = dependingOn([...PROCESS_FIELDS, 'measure', 'mark'], () => {
	if (shownMeasure().series)
		return shownMeasure().series;
	const marked = shownSites().filter(site => site.stack.origin.id === view.mark);
	return Object.keys(SERIES).find(series => marked.some(site => trackOf(series, site).length)) || MAIN_SERIES;
});

// One process often holds nothing when all together hold the most, so it is shown at its own peak.
function siteReader(measure, { process, group, moment }) {
	if (measure.isLevel)
		return site => levelAt(trackOf(measure.series, site), moment);
	const isOwnPeak = measure.name === 'peak_space' && (process !== null || group !== null);
	const { values } = columns.get(isOwnPeak ? 'own_peak_space' : measure.name);
	return site => (values ? values[site.id] : 0);
}

function addUpByStack(measure) {
	const valueOf = siteReader(measure, view);
	const values = new Float64Array(stacks.length);
	for (const site of shownSites())
		values[site.stack.id] += valueOf(site);
	return values;
}

const knownValues = dependingOn([...PROCESS_FIELDS, 'moment'], () => new Map());

// By stack id, over the shown processes.
const stackValues = measure => findOrAdd(knownValues(), measure.name, () => addUpByStack(measure));

function totalOf(list, measure = shownMeasure()) {
	const values = stackValues(measure);
	return sumOf(list, stack => values[stack.id]);
}

const shownTotal = dependingOn(VALUE_FIELDS, () => totalOf(stacks));

// The id of the frame at a depth of the graph, or undefined if the stack ends above it.
function frameAtDepth(stack, depth) {
	const path = pathOf(stack);
	return path[view.inverted ? path.length - 1 - depth : depth];
}

const isInZoom = stack => view.zoom.every((id, depth) => functionOfFrame[frameAtDepth(stack, depth)] === id);
const zoomedStacks = dependingOn(ZOOM_FIELDS, () => stacks.filter(isInZoom));
const zoomedTotal = dependingOn([...VALUE_FIELDS, ...ZOOM_FIELDS], () => totalOf(zoomedStacks()));

const valueText = value => amountText(value, shownMeasure().format);

// What the graph and the tables are of, such as "Heap at the peak, in cc1plus (pid 12)".
function selectionText() {
	const measure = shownMeasure();
	const title = measure.isLevel ? measure.title.replace('a moment', timeText(data.times[view.moment])) : measure.title;
	if (processes.length <= 1)
		return title;
	if (view.process !== null)
		return `${title}, in ${processes[view.process].title}`;
	if (view.group === null)
		return `${title}, in all processes together`;
	const group = groupTitle(shownProcesses());
	return measure.name === 'peak_space' ? `Heap at each one's own peak, in ${group}` : `${title}, in ${group}`;
}
