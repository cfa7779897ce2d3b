// SPDX-License-Identifier: GPL-2.0-or-later
// The shown stacks as a tree of functions. A branch is divided only when it is wide enough to be drawn.
/* global dependingOn, frameAtDepth, functionOfFrame, namingPosition, pathOf, shownMeasure, shownTotal, stacks,
   stackValues, VALUE_FIELDS, view */
/* exported childrenOf, namesOrigin, treeRoot, zoomOfBranch, zoomOfStack */
'use strict';

function makeBranch(parent, functionId) {
	const depth = parent ? parent.depth + 1 : 0;
	return { parent, functionId, depth, value: 0, stacks: [], frames: new Set(), children: null };
}

const treeRoot = dependingOn([...VALUE_FIELDS, 'inverted'], () => {
	const values = stackValues(shownMeasure());
	return { ...makeBranch(null, null), value: shownTotal(), stacks: stacks.filter(stack => values[stack.id] > 0) };
});

function divide(branch) {
	const values = stackValues(shownMeasure());
	const children = new Map();
	for (const stack of branch.stacks) {
		const frame = frameAtDepth(stack, branch.depth);
		if (frame === undefined)
			continue;
		const functionId = functionOfFrame[frame];
		if (!children.has(functionId))
			children.set(functionId, makeBranch(branch, functionId));
		const child = children.get(functionId);
		child.value += values[stack.id];
		child.stacks.push(stack);
		child.frames.add(frame);
	}
	return [...children.values()].sort((a, b) => b.value - a.value);
}

// Largest first.
function childrenOf(branch) {
	branch.children = branch.children || divide(branch);
	return branch.children;
}

const zoomOfBranch = branch => (branch.parent ? [...zoomOfBranch(branch.parent), branch.functionId] : []);

// The zoom that ends at the frame which names a stack.
function zoomOfStack(stack) {
	const ids = pathOf(stack).map(frame => functionOfFrame[frame]);
	const position = namingPosition(stack);
	return view.inverted ? ids.slice(position).reverse() : ids.slice(0, position + 1);
}

// Whether a branch is where some stack of an origin gets its name.
function namesOrigin(branch, origin) {
	if (branch.functionId !== origin.frame.functionId)
		return false;
	const depthOfName = stack => (view.inverted ? pathOf(stack).length - namingPosition(stack) : namingPosition(stack) + 1);
	return branch.stacks.some(stack => stack.origin === origin && depthOfName(stack) === branch.depth);
}
