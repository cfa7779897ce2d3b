// SPDX-License-Identifier: GPL-2.0-or-later
'use strict';

const bodies = [];

function receive() { // buffers
	bodies.push(Buffer.alloc(200000, 1));
}

const timer = setInterval(() => {
	receive();
	if (bodies.length === 200)
		clearInterval(timer);
}, 10);
