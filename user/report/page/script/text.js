// SPDX-License-Identifier: GPL-2.0-or-later
// Numbers as words.
/* exported amountText, counted, countText, MILLISECOND, NONE, NOT_RECORDED, rateText, SECOND, secondsText, shareText,
   sizeText */
'use strict';

const SIZE_UNITS = ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB', 'EiB'];
const KIB = 1024;
const MILLISECOND = 1e6;
const SECOND = 1e9;
const NOT_RECORDED = 'not recorded';
const NONE = 'none';

function sizeText(bytes) {
	let value = bytes;
	let unit = 0;
	while (value >= KIB && unit < SIZE_UNITS.length - 1) {
		value /= KIB;
		unit++;
	}
	const isWhole = unit === 0 || value >= 100;
	return `${isWhole ? Math.round(value) : value.toPrecision(3)} ${SIZE_UNITS[unit]}`;
}

const countText = count => count.toLocaleString('en');
const rateText = bytes => `${sizeText(bytes)}/h`;
const secondsText = (time, decimals = 2) => `${(time / SECOND).toFixed(decimals)} s`;
const counted = (count, singular, plural) => `${countText(count)} ${count === 1 ? singular : plural}`;
const amountText = (value, format = sizeText) => (value ? format(value) : NONE);

function shareText(part, whole) {
	const percent = whole ? 100 * part / whole : 0;
	return percent > 0 && percent < 0.1 ? '<0.1%' : `${percent.toFixed(1)}%`;
}
