// SPDX-License-Identifier: GPL-2.0-or-later
// The top of the page: the findings, the view that each leads to, the caveats and the totals.
/* global addUpTracks, append, appendLink, blankView, byId, changeView, data, isOffered, measures, momentAt,
   processes, processesOf, siteReader, stacks, sumOf, trackOf, view */
/* exported findingViews, markFindings, startFindings */
'use strict';

// As in page.css: from this width on, the totals stand beside the findings and do not push the graph down.
const WIDE_WINDOW = '(min-width: 1100px)';

// The measures that a finding speaks of, the best first: those of its kind, and then those of what its sites hold.
const MEASURES_OF_KIND = {
	oom_kill: ['heap_level', 'mapped_level'],
	failed_allocation: ['refused_space'],
	growth: ['growth_space', 'heap_level'],
	lost: ['lost_space'],
	held: ['live_space'],
	leak: ['live_space'],
	live: ['live_space'],
	imports: ['peak_space'],
	retained: ['pinned_space'],
	kernel: ['kernel_space', 'kernel_peak_space'],
	bad_free: ['wrong_frees'],
};
const MEASURES_OF_SERIES = {
	heap: ['peak_space'],
	mapped: ['mapped_level', 'mapped_space', 'mmap_space'],
	pool: ['pool_inuse_space', 'pool_level', 'pool_alloc_space'],
	faults: ['page_faults'],
};
// A finding judges a line's growth as a whole, and the measure judges each stack's. With less than this share of
// the finding's bytes, the measure would seem to contradict it, and the line's highest level is shown instead.
const LEAST_SHARE_OF_GROWTH = 0.95;

const findings = data.findings.map(finding => (
	{ process: null, ...finding, origin: 'stack' in finding ? stacks[finding.stack].origin : null }));

// Those of its line, or else all of its process's.
function sitesOfFinding({ process, origin }) {
	const sites = processesOf({ process, group: null }).flatMap(each => each.sites);
	return origin ? sites.filter(site => site.stack.origin === origin) : sites;
}

// That of the kill, at which the victim still has its memory; or else when the sites held the most.
function momentOfFinding({ kind, series }, sites) {
	if (kind === 'oom_kill')
		return momentAt(data.kills[data.kills.length - 1].time);
	const levels = addUpTracks(sites.map(site => trackOf(series, site)));
	return levels.lastIndexOf(Math.max(...levels));
}

function measureOfFinding(finding, sites, choice) {
	const names = [...MEASURES_OF_KIND[finding.kind] || [], ...MEASURES_OF_SERIES[finding.series]];
	const least = measure => (measure.name === 'growth_space' ? finding.bytes * LEAST_SHARE_OF_GROWTH : 0);
	const showsIt = measure => sumOf(sites, siteReader(measure, choice)) > least(measure);
	return names.map(name => measures.get(name)).filter(isOffered).find(showsIt) || measures.get(blankView().measure);
}

function viewOfFinding(finding) {
	const sites = sitesOfFinding(finding);
	const process = processes.length > 1 ? finding.process : null;
	const choice = { process, group: null, moment: momentOfFinding(finding, sites) };
	const measure = measureOfFinding(finding, sites, choice);
	return {
		...choice,
		measure: measure.name,
		moment: measure.isLevel ? choice.moment : null,
		mark: finding.origin ? finding.origin.id : null,
	};
}

const findingViews = findings.map(viewOfFinding);

function showFinding(index) {
	const target = findingViews[index];
	const open = target.mark === null ? [] : [target.mark];
	changeView({ ...target, open, zoom: [], search: '', sort: '', calls: null });
	byId('graph-section').scrollIntoView({ block: 'nearest' });
}

function drawFinding(finding, index) {
	const item = append(byId('findings'), 'li');
	appendLink(item, index, finding.text, () => showFinding(index));
	if (finding.advice)
		append(item, 'code', {}, finding.advice);
}

function markFindings() {
	const isShown = target => Object.entries(target).every(([name, value]) => view[name] === value);
	const shown = findingViews.findIndex(isShown);
	[...byId('findings').children].forEach((item, index) => item.classList.toggle('chosen', index === shown));
}

// A note takes one line until it is opened.
function drawCaveat(caveat) {
	if (caveat.isWarning)
		append(byId('warnings'), 'li', {}, caveat.text);
	else
		append(append(byId('notes'), 'details'), 'summary', {}, `note: ${caveat.text}`);
}

// The command has a place of its own.
const openingText = () => data.opening.split('\n').filter(line => !line || line !== data.command).join('\n');

function startFindings() {
	if (data.command)
		document.title = `memtrace: ${data.command}`;
	byId('command').textContent = data.command;
	byId('command').title = data.command;
	byId('incomplete').hidden = Boolean(data.isComplete);
	findings.forEach(drawFinding);
	data.caveats.forEach(drawCaveat);
	byId('opening').textContent = openingText();
	byId('summary').open = matchMedia(WIDE_WINDOW).matches;
}
