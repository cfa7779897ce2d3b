// SPDX-License-Identifier: GPL-2.0-or-later
// The timeline. RSS has a strip and a scale of its own, so that it cannot flatten a heap that is far smaller.
/* global amountText, append, byId, changeView, data, dependingOn, hasTimeline, highestMoment, isShortcut,
   LEVEL_FIELDS, NONE, NOT_RECORDED, SERIES, shownLevels, shownSeries, sizeText, timeText, view */
/* exported currentMoment, drawTimeline, startTimeline */
'use strict';

const CHART_MARGIN = { left: 58, right: 8, top: 6, bottom: 20 };
const RSS_STRIP_HEIGHT = 36;
const STRIP_GAP = 16;
const MAX_GRID_LINES = 4;
const NR_TIME_STEPS = 4;
const LABEL_GAP = 5;
const LABEL_HEIGHT = 11;
const PAGE_OF_MOMENTS = 10;

// The horizontal scale of what is drawn, and the moment under the pointer or null.
let chart = null;
let pointedMoment = null;

function makeChart({ first, last }) {
	const { width, height } = byId('timeline').getBoundingClientRect();
	const start = data.times[first];
	const duration = Math.max(data.times[last] - start, 1);
	const left = CHART_MARGIN.left;
	const right = width - CHART_MARGIN.right;
	const x = time => left + (right - left) * (time - start) / duration;
	const moments = data.times.map((time, moment) => moment).slice(first, last + 1);
	return { left, right, bottom: height - CHART_MARGIN.bottom, start, duration, moments, x };
}

const drawLabel = (x, y, text, attributes = {}) => append(byId('timeline'), 'text', { x, y, ...attributes }, text);
const drawAcross = (y, name) => append(byId('timeline'), 'line', { class: name, x1: chart.left, x2: chart.right, y1: y, y2: y });

function drawUpright(parent, time, name) {
	const x = chart.x(time);
	return append(parent, 'line', { class: name, x1: x, x2: x, y1: CHART_MARGIN.top, y2: chart.bottom });
}

function drawGridLine(y, bytes) {
	drawAcross(y, 'grid');
	drawLabel(chart.left - LABEL_GAP, y + LABEL_HEIGHT / 3, bytes ? sizeText(bytes) : '0', { 'text-anchor': 'end' });
}

function drawArea(levels, y, attributes) {
	const points = chart.moments.map(moment => `${chart.x(data.times[moment])},${y(levels[moment])}`);
	append(byId('timeline'), 'polygon', { points: `${chart.left},${y(0)} ${points.join(' ')} ${chart.right},${y(0)}`, ...attributes });
}

const drawCaption = (top, text) => drawLabel(chart.left + LABEL_GAP, top + LABEL_HEIGHT, text, { class: 'caption' });

function drawRssStrip({ rss }) {
	const highest = Math.max(...rss);
	const y = bytes => CHART_MARGIN.top + RSS_STRIP_HEIGHT * (1 - bytes / highest);
	if (highest > 0) {
		drawGridLine(y(highest), highest);
		drawGridLine(y(0), 0);
		drawArea(rss, y, { class: 'rss' });
	}
	drawCaption(CHART_MARGIN.top, highest > 0 ? 'RSS and swap' : `RSS: ${NOT_RECORDED}`);
}

// The top layer comes first, and each of the others is painted over it.
function drawLayers({ layers, total }, y) {
	let levels = total;
	for (const layer of [...layers].reverse()) {
		drawArea(levels, y, { class: 'layer', fill: layer.colour });
		levels = levels.map((level, moment) => level - layer.levels[moment]);
	}
}

function drawSeries(levels) {
	const { series, total, peak, isKnown } = levels;
	const { title } = SERIES[series];
	const top = CHART_MARGIN.top + RSS_STRIP_HEIGHT + STRIP_GAP;
	const highest = Math.max(peak, ...total);
	if (highest <= 0) {
		drawCaption(top, `${title}: ${isKnown ? NONE : NOT_RECORDED}`);
		return;
	}
	const y = bytes => chart.bottom - (chart.bottom - top) * bytes / highest;
	const step = Math.max(1, 2 ** Math.ceil(Math.log2(highest / MAX_GRID_LINES)));
	for (let bytes = 0; bytes <= highest; bytes += step)
		drawGridLine(y(bytes), bytes);
	drawLayers(levels, y);
	if (peak)
		drawAcross(y(peak), 'peak');
	drawCaption(top, peak ? `${title}, peak ${sizeText(peak)}` : title);
}

function drawTimeAxis() {
	const anchors = { 0: 'start', [NR_TIME_STEPS]: 'end' };
	for (let i = 0; i <= NR_TIME_STEPS; i++) {
		const time = chart.start + chart.duration * i / NR_TIME_STEPS;
		drawLabel(chart.x(time), chart.bottom + LABEL_GAP + LABEL_HEIGHT, timeText(time), { 'text-anchor': anchors[i] || 'middle' });
	}
}

// Only the last has a label, as those of a storm of kills would cover each other.
function drawKills() {
	const kills = data.kills.filter(({ time }) => time >= chart.start && time <= chart.start + chart.duration);
	for (const { time, name } of kills)
		append(drawUpright(byId('timeline'), time, 'kill'), 'title', {}, `OOM kill of ${name}`);
	if (!kills.length)
		return;
	const { time, name } = kills[kills.length - 1];
	const isOnRight = time > chart.start + chart.duration / 2;
	const x = chart.x(time) + (isOnRight ? -LABEL_GAP : LABEL_GAP);
	const y = CHART_MARGIN.top + RSS_STRIP_HEIGHT + LABEL_HEIGHT;
	drawLabel(x, y, `OOM kill of ${name}`, { class: 'caption', 'text-anchor': isOnRight ? 'end' : 'start' });
}

function drawChart() {
	const levels = shownLevels();
	byId('timeline').textContent = '';
	chart = makeChart(levels);
	drawRssStrip(levels);
	drawSeries(levels);
	drawTimeAxis();
	drawKills();
	append(byId('timeline'), 'g', { id: 'cursors' });
}

function readoutText(moment) {
	const { series, total, rss, isKnown } = shownLevels();
	const level = isKnown ? amountText(total[moment]) : NOT_RECORDED;
	const resident = rss[moment] ? sizeText(rss[moment]) : NOT_RECORDED;
	return `At ${timeText(data.times[moment])}: ${SERIES[series].title} ${level}, RSS ${resident}`;
}

function drawLegend(moment) {
	byId('legend').textContent = '';
	for (const { title, colour, levels } of shownLevels().layers) {
		const entry = append(byId('legend'), 'li', { title });
		append(entry, 'i', { style: `background: ${colour}` });
		append(entry, 'span', {}, title);
		append(entry, 'data', {}, amountText(levels[moment]));
	}
}

const currentMoment = () => (view.moment === null ? highestMoment() : view.moment);

// It is of the moment under the pointer, or else the picked one, or else the highest.
function drawReadout() {
	const moment = pointedMoment === null ? currentMoment() : pointedMoment;
	byId('cursors').textContent = '';
	drawUpright(byId('cursors'), data.times[moment], 'pointed');
	if (view.moment !== null)
		drawUpright(byId('cursors'), data.times[view.moment], 'picked');
	byId('readout').textContent = readoutText(moment);
	byId('timeline').setAttribute('aria-valuenow', moment);
	byId('timeline').setAttribute('aria-valuetext', readoutText(moment));
	drawLegend(moment);
}

const updateChart = dependingOn(LEVEL_FIELDS, drawChart);

function drawTimeline() {
	if (!hasTimeline)
		return;
	byId('unpick').hidden = view.moment === null;
	updateChart();
	drawReadout();
}

function momentUnder(event) {
	const x = event.clientX - byId('timeline').getBoundingClientRect().left;
	const distance = moment => Math.abs(chart.x(data.times[moment]) - x);
	return chart.moments.reduce((nearest, moment) => (distance(moment) < distance(nearest) ? moment : nearest));
}

function pointAt(moment) {
	pointedMoment = moment;
	drawReadout();
}

const pickMoment = (moment, gesture) => changeView({ measure: `${shownSeries()}_level`, moment }, gesture);
const unpickMoment = () => changeView({ measure: SERIES[shownSeries()].whole });

const MOMENT_STEPS = {
	ArrowLeft: -1, ArrowRight: 1, PageUp: -PAGE_OF_MOMENTS, PageDown: PAGE_OF_MOMENTS, Home: -Infinity, End: Infinity, Enter: 0,
};

function pressTimelineKey(event) {
	const { first, last } = shownLevels();
	if (event.key === 'Escape' && view.moment !== null)
		unpickMoment();
	if (!(event.key in MOMENT_STEPS) || isShortcut(event))
		return;
	event.preventDefault();
	pointedMoment = null;
	pickMoment(Math.min(Math.max(currentMoment() + MOMENT_STEPS[event.key], first), last), 'step');
}

function resizeTimeline() {
	drawChart();
	drawReadout();
}

function startTimeline() {
	const timeline = byId('timeline');
	byId('history').hidden = !hasTimeline;
	if (!hasTimeline)
		return;
	timeline.setAttribute('aria-valuemax', data.times.length - 1);
	timeline.onmousemove = event => pointAt(momentUnder(event));
	timeline.onmouseleave = () => pointAt(null);
	timeline.onclick = event => pickMoment(momentUnder(event));
	timeline.onkeydown = pressTimelineKey;
	byId('unpick').onclick = unpickMoment;
	// The width also changes without the window's, when a scroll bar comes or goes.
	new ResizeObserver(resizeTimeline).observe(byId('history'));
}
