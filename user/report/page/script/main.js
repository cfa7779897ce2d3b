// SPDX-License-Identifier: GPL-2.0-or-later
// Starts the page. Each part draws itself again only if the fields of the view that it depends on have changed.
/* global drawCalls, drawControls, drawGraph, drawProcesses, drawSites, drawTimeline, findingViews, followAddress,
   markFindings, startCalls, startControls, startFindings, startGraph, startProcesses, startTimeline, viewListeners */
'use strict';

function startPage() {
	const showAddress = () => followAddress(findingViews[0]);

	startFindings();
	startControls();
	startProcesses();
	startTimeline();
	startGraph();
	startCalls();
	viewListeners.push(markFindings, drawControls, drawProcesses, drawTimeline, drawGraph, drawCalls, drawSites);
	window.onpopstate = showAddress;
	showAddress();
}

startPage();
