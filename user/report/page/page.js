// SPDX-License-Identifier: GPL-2.0-or-later
// Names come from the traced program, so they only ever become text nodes.
'use strict';

const COLOURS = ['#4e79a7', '#f28e2b', '#59a14f', '#e15759', '#76b7b2', '#b07aa1', '#edc948'];
const OTHER_COLOUR = '#bab0ac';
const FRAME_HEIGHT = 18;
const SHOWN_ROWS = 50;

const $ = id => document.getElementById(id);
const data = JSON.parse($('data').textContent);
const growth = new Map(data.growing);
const rows = data.rows.map(readRow);
const view = { moment: null, zoom: [], sorts: {} };

function readRow([leaf, skipped, pool, ...pairs], index) {
	const values = { per_hour: growth.get(index) || 0 };
	for (let i = 0; i < pairs.length; i += 2)
		values[data.columns[pairs[i]]] = pairs[i + 1];
	return { index, leaf, skipped, pool, values };
}

// Innermost first.
function framesOf(row) {
	const frames = [];
	for (let node = row.leaf; node; node = data.nodes[2 * node]) {
		const [name, place, full, file] = data.frames[data.nodes[2 * node + 1]];
		frames.push({ name, place, full, file });
	}
	return frames;
}

function titleOf(row) {
	const frame = framesOf(row)[row.skipped];
	return `${frame.name}${frame.place && ` (${frame.place})`}${row.pool ? ` as ${data.types[row.pool]}` : ''}`;
}

function sizeText(bytes) {
	const unit = Math.max(0, Math.floor(Math.log2(bytes || 1) / 10));
	const value = bytes / 1024 ** unit;
	return `${unit ? value.toPrecision(value < 999.5 ? 3 : 4) : Math.round(value)} ${['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB', 'EiB'][unit]}`;
}

function valueText(column, value) {
	if (column === 'cpu')
		return `${(value / 1e9).toFixed(2)} s`;
	return /_space|per_hour/.test(column) ? sizeText(value) : value.toLocaleString('en');
}

function timeText(time) {
	const long = data.times[data.times.length - 1] > 120e9 && data.startedAt;
	return long ? new Date(data.startedAt + time / 1e6).toTimeString().slice(0, 8) : `${+(time / 1e9).toPrecision(3)} s`;
}

function append(parent, tag, attributes = {}, text = '') {
	const element = document.createElementNS(parent.namespaceURI, tag);
	for (const [name, value] of Object.entries(attributes))
		element.setAttribute(name, value);
	element.textContent = text;
	return parent.appendChild(element);
}

function addLevels(levels, track = []) {
	for (let moment = 0, next = 0, level = 0; moment < levels.length; moment++) {
		if (track[next] === moment) {
			level += track[next + 1];
			next += 2;
		}
		levels[moment] += level;
	}
	return levels;
}

function levelAt(track = [], moment) {
	let level = 0;
	for (let i = 0; i < track.length && track[i] <= moment; i += 2)
		level += track[i + 1];
	return level;
}

const zeros = () => data.times.map(() => 0);

// A pool's items lie within the heap's blocks, so they are not stacked on them.
const trackOf = (series, row) => (row.pool ? undefined : data[series][row.index]);
const totalOf = series => rows.reduce((levels, row) => addLevels(levels, trackOf(series, row)), zeros());

function topRows(series) {
	const area = row => addLevels(zeros(), trackOf(series, row)).reduce((sum, level) => sum + level, 0);
	return rows.filter(row => (trackOf(series, row) || []).length).map(row => [area(row), row])
		.sort((a, b) => b[0] - a[0]).slice(0, COLOURS.length).map(pair => pair[1]);
}

const totals = { live: totalOf('live'), mapped: totalOf('mapped'), rss: addLevels(zeros(), data.rss[0]) };
const tops = { live: topRows('live'), mapped: topRows('mapped') };

function makeScales(highest) {
	const { width, height } = $('timeline').getBoundingClientRect();
	const first = data.times[0], last = Math.max(data.times[data.times.length - 1], first + 1);
	const step = 2 ** Math.ceil(Math.log2(Math.max(highest, 8) / 7));
	const top = step * Math.max(1, Math.ceil(highest / step));
	return {
		width, height, first, last, step, top,
		x: time => 64 + (width - 84) * (time - first) / (last - first),
		y: bytes => height - 20 - (height - 30) * bytes / top,
	};
}

function drawAxes(svg, { x, y, first, last, step, top, height }) {
	for (let bytes = 0; bytes <= top; bytes += step) {
		append(svg, 'line', { class: 'grid', x1: x(first), x2: x(last), y1: y(bytes), y2: y(bytes) });
		append(svg, 'text', { x: x(first) - 6, y: y(bytes) + 4, 'text-anchor': 'end' }, sizeText(bytes));
	}
	for (let i = 0; i <= 5; i++) {
		const time = first + (last - first) * i / 5;
		append(svg, 'text', { x: x(time), y: height - 4, 'text-anchor': 'middle' }, timeText(time));
	}
}

function addToLegend(text, colour) {
	const entry = append($('legend'), 'span');
	if (colour)
		append(entry, 'i', { style: `background: ${colour}` });
	entry.append(text);
}

function drawTimeline() {
	const svg = $('timeline'), series = $('stacked').value;
	const peak = series === 'live' ? rows.reduce((sum, row) => sum + (row.values.peak_space || 0), 0) : 0;
	const scales = makeScales(Math.max(peak, ...totals[series], ...totals.rss)), { x, y } = scales;
	const points = levels => levels.map((level, i) => `${x(data.times[i])},${y(level)}`).join(' ');
	const upright = (time, name) => append(svg, 'line', { class: name, x1: x(time), x2: x(time), y1: y(0), y2: y(scales.top) });
	const layers = [];

	svg.textContent = $('legend').textContent = '';
	drawAxes(svg, scales);
	tops[series].forEach((row, i) => layers.push([addLevels(i ? [...layers[i - 1][0]] : zeros(), trackOf(series, row)), COLOURS[i], titleOf(row)]));
	layers.push([totals[series], OTHER_COLOUR, 'other sites']);
	for (const [levels, fill, title] of [...layers].reverse())
		append(append(svg, 'polygon', { fill, points: `${x(scales.first)},${y(0)} ${points(levels)} ${x(scales.last)},${y(0)}` }), 'title', {}, title);
	layers.forEach(([, colour, title]) => addToLegend(title, colour));

	append(svg, 'polyline', { class: 'level', points: points(totals.rss) });
	addToLegend('\u2501 resident');
	if (series === 'live' && Math.max(...totals.mapped) <= scales.top) {
		append(svg, 'polyline', { class: 'level dashed', points: points(totals.mapped) });
		addToLegend('\u2505 mapped');
	}
	if (peak && data.peakAt >= scales.first) {
		append(svg, 'circle', { cx: x(data.peakAt), cy: y(peak), r: 3, fill: '#d92d20' });
		addToLegend(`\u25cf peak heap, ${sizeText(peak)}`);
	}
	data.kills.forEach(time => append(upright(time, 'kill'), 'title', {}, 'OOM kill'));
	if (view.moment !== null)
		upright(data.times[view.moment], 'picked');
	svg.onclick = event => {
		const distances = data.times.map(time => Math.abs(x(time) - (event.clientX - svg.getBoundingClientRect().left)));
		pick(distances.indexOf(Math.min(...distances)));
	};
}

const shownColumn = () => (view.moment === null ? $('type').value : 'then_space');

function matches(frame) {
	const word = $('search').value.toLowerCase();
	return word !== '' && `${frame.full} ${frame.file}`.toLowerCase().includes(word);
}

function buildTree(column) {
	const root = { name: 'all', full: 'all', file: '', value: 0, matched: 0, children: new Map() };
	for (const row of rows.filter(row => row.values[column])) {
		const frames = framesOf(row).reverse(), value = row.values[column];
		let node = root;
		root.value += value;
		root.matched += frames.some(matches) ? value : 0;
		for (const frame of frames) {
			const key = `${frame.full}\n${frame.file}`;
			if (!node.children.has(key))
				node.children.set(key, { ...frame, value: 0, children: new Map() });
			node = node.children.get(key);
			node.value += value;
		}
	}
	return root;
}

function colourOf(name) {
	const hash = [...name].reduce((sum, letter) => (sum * 31 + letter.codePointAt(0)) % 9973, 0);
	return `hsl(${15 + hash % 40}, 85%, ${66 + hash % 13}%)`;
}

// Returns the depth that it reached. The frames down to the zoomed one take the whole width.
function drawFrame(node, path, left, width, whole) {
	const box = append($('flame'), 'div', {
		class: matches(node) ? 'match' : '',
		style: `left: ${left}%; width: ${width}%; top: ${path.length * FRAME_HEIGHT}px; background: ${colourOf(node.name)}`,
		title: `${node.full}\n${node.file}\n${valueText(shownColumn(), node.value)}, ${(100 * node.value / whole).toFixed(1)}%`,
	}, node.name);
	const zoomed = view.zoom[path.length];
	let depth = path.length + 1;

	box.onclick = () => {
		view.zoom = path;
		drawFlame();
	};
	for (const [key, child] of [...node.children].sort((a, b) => b[1].value - a[1].value)) {
		const share = zoomed === undefined ? width * child.value / node.value : (key === zoomed) * width;
		if (share >= 0.1)
			depth = Math.max(depth, drawFrame(child, [...path, key], left, share, whole));
		left += share;
	}
	return depth;
}

function drawFlame() {
	const column = shownColumn(), root = buildTree(column);
	const then = view.moment === null ? '' : ` ${$('stacked').value} at ${timeText(data.times[view.moment])}`;

	$('flame').textContent = '';
	$('flame').style.height = `${(root.value ? drawFrame(root, [], 0, 100, root.value) : 0) * FRAME_HEIGHT}px`;
	$('status').textContent = valueText(column, root.value) + then + ($('search').value ? `; ${valueText(column, root.matched)} match` : '');
	$('unzoom').hidden = !view.zoom.length;
	$('unpick').hidden = view.moment === null;
	$('type').disabled = view.moment !== null;
}

// A column is { title, value(item) }, with format() if it is a number, or fill() to draw its own cell.
function drawTable(id, columns, items, firstSort) {
	const sort = view.sorts[id] = view.sorts[id] || { title: firstSort, sign: -1 };
	const sorted = columns.find(column => column.title === sort.title) || columns[0];
	const table = $(id), keys = new Map(items.map(item => [item, sorted.value(item)]));

	table.textContent = '';
	const head = append(table, 'tr');
	for (const column of columns) {
		const cell = append(head, 'th', { class: column.format ? '' : 'text', tabindex: 0 }, column.title);
		if (column === sorted)
			cell.setAttribute('aria-sort', sort.sign < 0 ? 'descending' : 'ascending');
		cell.onclick = () => {
			view.sorts[id] = { title: column.title, sign: column === sorted ? -sort.sign : column.format ? -1 : 1 };
			drawTable(id, columns, items);
		};
		cell.onkeydown = event => event.key === 'Enter' && cell.click();
	}
	items.sort((a, b) => sort.sign * ((keys.get(a) > keys.get(b)) - (keys.get(a) < keys.get(b))));
	for (const item of items.slice(0, SHOWN_ROWS)) {
		const line = append(table, 'tr');
		for (const { format, fill, value } of columns) {
			const cell = append(line, 'td', { class: format ? '' : 'text' }, fill ? '' : (format || String)(value(item)));
			if (fill)
				fill(cell, item);
		}
	}
	if (items.length > SHOWN_ROWS)
		append(append(table, 'tr'), 'td', { class: 'text hint', colspan: columns.length }, `and ${items.length - SHOWN_ROWS} more`);
}

function fillStack(cell, row) {
	const details = append(cell, 'details');
	append(details, 'summary', {}, titleOf(row));
	append(details, 'pre', {}, framesOf(row).map(frame => `${frame.full}  ${frame.place}`).join('\n'));
}

function drawSites() {
	const titles = {
		then_space: 'At the moment', per_hour: 'Growth an hour', live_space: 'Live at the end', touched_space: 'Resident',
		peak_space: 'At the peak', alloc_objects: 'Calls', alloc_space: 'Allocated', temporary_objects: 'Temporary',
		idle_space: 'Idle', pool_inuse_space: 'Items', mapped_space: 'Mapped', page_faults: 'Page faults',
	};
	const names = Object.keys(titles).filter(name => rows.some(row => row.values[name]));
	const columns = names.map(name => ({
		title: titles[name], value: row => row.values[name] || 0, format: value => (value ? valueText(name, value) : ''),
	}));
	const shown = rows.filter(row => names.some(name => row.values[name]) && (!$('search').value || framesOf(row).some(matches)));
	drawTable('sites', [...columns, { title: 'Site', value: titleOf, fill: fillStack }], shown,
		titles[['then_space', 'per_hour', 'peak_space', 'mapped_space'].find(name => names.includes(name))]);
}

function drawProcesses() {
	const sizes = ['Peak RSS', 'Peak heap', 'Live', 'Mapped'].map((title, i) => ({ title, value: item => item[i + 1], format: sizeText }));
	const texts = ['Name', 'Fate', 'User', 'Cgroup'].map((title, i) => ({ title, value: item => item[5][i] }));
	drawTable('processes', [{ title: 'PID', value: item => item[0], format: String }, ...sizes, ...texts], data.processes, 'Peak RSS');
}

function pick(moment) {
	view.moment = moment;
	view.zoom = [];
	delete view.sorts.sites;
	for (const row of rows)
		row.values.then_space = moment === null ? 0 : levelAt(trackOf($('stacked').value, row), moment);
	if (data.times.length > 1)
		drawTimeline();
	drawFlame();
	drawSites();
}

function start() {
	const types = data.columns.slice(0, data.nrSampleTypes).filter(name => rows.some(row => row.values[name]));

	$('opening').textContent = data.opening;
	$('incomplete').hidden = Boolean(data.complete);
	$('history').hidden = data.times.length < 2;
	types.forEach(name => append($('type'), 'option', {}, name));
	$('type').value = ['peak_space', 'mapped_space'].find(name => types.includes(name)) || types[0];
	$('stacked').value = types.includes('alloc_space') ? 'live' : 'mapped';
	$('type').onchange = $('unpick').onclick = () => pick(null);
	$('stacked').onchange = () => pick(view.moment);
	$('unzoom').onclick = () => $('flame').firstChild.click();
	$('search').oninput = () => {
		drawFlame();
		drawSites();
	};
	$('timeline').onkeydown = event => {
		const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
		if (step)
			pick(Math.min(Math.max((view.moment || 0) + step, 0), data.times.length - 1));
	};
	window.onresize = () => data.times.length > 1 && drawTimeline();
	pick(null);
	drawProcesses();
}

start();
