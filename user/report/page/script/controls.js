// SPDX-License-Identifier: GPL-2.0-or-later
// The menus of processes and measures, and the search box. They only ever show what the view says.
/* global append, byId, changeView, chooseProcesses, currentMoment, dependingOn, EVERY_PROCESS, findOrAdd, isOffered,
   isRecorded, isShownRow, measures, NOT_RECORDED, PROCESS_FIELDS, processes, processOrder, processRows, sortItems,
   view */
/* exported drawControls, startControls */
'use strict';

// What each entry of the menu of processes chooses.
const processChoices = [];

function addProcessOption(title, choice) {
	append(byId('process'), 'option', {}, title);
	processChoices.push(choice);
}

// A group's members could be thousands, so only the one that is shown is in the menu.
const drawProcessMenu = dependingOn(PROCESS_FIELDS, () => {
	byId('process').textContent = '';
	processChoices.length = 0;
	addProcessOption(processes.length === 1 ? processes[0].title : 'All processes', EVERY_PROCESS);
	if (processes.length <= 1)
		return;
	for (const row of sortItems(processRows, processOrder(''))) {
		for (const each of [row, ...row.memberRows.filter(isShownRow)])
			addProcessOption(each.title, each.choice);
	}
	byId('process').selectedIndex = Math.max(0, processChoices.findIndex(choice => isShownRow({ choice })));
});

function addMeasureOption(group, measure) {
	const isKnown = isRecorded(measure, processes);
	const option = append(group, 'option', { value: measure.name }, isKnown ? measure.title : `${measure.title} (${NOT_RECORDED})`);
	option.disabled = !isKnown;
}

function fillMeasureMenu() {
	const groups = new Map();
	for (const measure of [...measures.values()].filter(isOffered)) {
		const group = findOrAdd(groups, measure.group, () => append(byId('measure'), 'optgroup', { label: measure.group }));
		addMeasureOption(group, measure);
	}
}

function chooseMeasure(name) {
	const moment = measures.get(name).isLevel ? currentMoment() : null;
	changeView({ measure: name, moment, sort: '' });
}

function drawControls() {
	drawProcessMenu();
	byId('measure').value = view.measure;
	// Setting the same text again would move the caret.
	if (byId('search').value !== view.search)
		byId('search').value = view.search;
}

function startControls() {
	fillMeasureMenu();
	byId('process').onchange = event => chooseProcesses(processChoices[event.target.selectedIndex]);
	byId('measure').onchange = event => chooseMeasure(event.target.value);
	byId('search').oninput = event => changeView({ search: event.target.value }, 'typing');
}
