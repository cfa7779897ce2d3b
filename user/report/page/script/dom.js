// SPDX-License-Identifier: GPL-2.0-or-later
// Making elements. Names come from the traced program, so they only ever become text nodes.
/* exported append, appendLink, byId, isShortcut, redraw, scrollWithin */
'use strict';

const byId = id => document.getElementById(id);

function append(parent, tag, attributes = {}, text = '') {
	const element = document.createElementNS(parent.namespaceURI, tag);
	for (const [name, value] of Object.entries(attributes))
		element.setAttribute(name, value);
	element.textContent = text;
	return parent.appendChild(element);
}

// The key tells redraw() which new button stands for this one.
function appendLink(parent, key, text, action) {
	const button = append(parent, 'button', { class: 'link', 'data-key': key }, text);
	button.onclick = action;
	return button;
}

// Empties a container and fills it again. Without this, the keyboard would lose its place at each change.
function redraw(container, fill) {
	const hadFocus = container.contains(document.activeElement);
	const key = hadFocus ? document.activeElement.dataset.key : null;
	const scrolled = container.parentElement.scrollTop;

	container.textContent = '';
	fill();
	container.parentElement.scrollTop = scrolled;
	if (!hadFocus)
		return;
	const controls = [...container.querySelectorAll('[data-key]')];
	const successor = controls.find(control => control.dataset.key === key) || controls[0];
	if (successor)
		successor.focus({ preventScroll: true });
}

// Scrolls a container, and not the window, until an element in it can be seen.
function scrollWithin(scroller, element) {
	const outer = scroller.getBoundingClientRect();
	const inner = element.getBoundingClientRect();
	if (inner.top < outer.top || inner.bottom > outer.bottom)
		scroller.scrollTop += inner.top - outer.top - outer.height / 2;
}

// The browser's own shortcuts, such as Alt+Left for Back, must get through.
const isShortcut = event => event.altKey || event.ctrlKey || event.metaKey;
