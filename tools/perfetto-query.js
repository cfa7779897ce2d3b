// usage: node perfetto-query.js ENGINE_DIR TRACE SQL...
//
// The inside of tools/perfetto-query. It runs the web worker of Perfetto's UI
// and speaks the protocol of Perfetto's trace_processor.proto to it.
'use strict';

const fs = require('fs');
const path = require('path');
const vm = require('vm');

// Field numbers and enumerations of that protocol.
const STREAM = {message: 1};
const RPC = {sequence: 1, request: 2, fatalError: 5};
const APPEND = {id: 1, argument: 101, result: 201, error: 2};
const FINALIZE = {id: 2, result: 212, error: 1};
const QUERY = {id: 3, argument: 103, result: 203, error: 2};
const QUERY_ARGS = {sql: 1};
const RESULT = {columnNames: 1, batch: 3};
const BATCH = {types: 1, integers: 2, reals: 3, blobs: 4, strings: 5};
const CELL = {integer: 2, real: 3, string: 4, blob: 5};

const WIRE = {varint: 0, fixed64: 1, bytes: 2};
const CHUNK_SIZE = 16 << 20;

function varint(value) {
	const bytes = [];
	for (; value > 127; value >>>= 7)
		bytes.push(value & 127 | 128);
	return Buffer.from([...bytes, value]);
}

function numberField(field, value) {
	return Buffer.concat([varint(field << 3 | WIRE.varint), varint(value)]);
}

function bytesField(field, bytes) {
	return Buffer.concat([varint(field << 3 | WIRE.bytes), varint(bytes.length), bytes]);
}

class Reader {
	constructor(buffer) {
		this.buffer = buffer;
		this.at = 0;
	}

	bytes(count) {
		return this.buffer.subarray(this.at, this.at += count);
	}

	varint() {
		for (let value = 0n, shift = 0n; ; shift += 7n) {
			const byte = this.buffer.readUInt8(this.at++);
			value |= BigInt(byte & 127) << shift;
			if (byte < 128)
				return value;
		}
	}

	value(wire) {
		if (wire === WIRE.varint)
			return this.varint();
		if (wire === WIRE.bytes)
			return this.bytes(Number(this.varint()));
		return this.bytes(wire === WIRE.fixed64 ? 8 : 4);
	}
}

// Return every value that a message has for one field.
function values(message, field) {
	const reader = new Reader(message);
	const found = [];
	while (reader.at < message.length) {
		const tag = Number(reader.varint());
		const value = reader.value(tag & 7);
		if (tag >> 3 === field)
			found.push(value);
	}
	return found;
}

function throwIfSet(messages, field) {
	const error = messages.flatMap(m => values(m, field)).find(text => text.length);
	if (error)
		throw new Error(error.toString().trim());
}

// The few browser globals that the worker touches. Its only request is for the
// WebAssembly, which is answered from disk.
function workerScope(wasm) {
	const ignore = () => {};
	const scope = {
		TextDecoder, TextEncoder, URL, Uint8Array, performance, setTimeout, clearTimeout,
		console: {log: ignore, warn: ignore, assert: ignore, error: console.error},
		crypto: require('crypto').webcrypto,
		location: {href: 'file:///engine/'},
		importScripts: ignore,
		WorkerGlobalScope: class {},
		XMLHttpRequest: class {
			constructor() {
				this.status = 200;
				this.response = new Uint8Array(wasm).buffer;
			}
			open() {}
			send() {}
		},
	};
	scope.self = scope;
	return scope;
}

class Engine {
	constructor(directory) {
		this.sequence = 0;
		this.replies = [];
		this.port = {postMessage: data => this.replies.push(Buffer.from(data))};

		const read = name => fs.readFileSync(path.join(directory, name));
		const scope = workerScope(read('trace_processor.wasm'));
		vm.runInNewContext(read('engine_bundle.js').toString(), scope);
		scope.onmessage({data: this.port});
	}

	// Return the method's results. The worker replies before onmessage returns.
	call(method, argument) {
		const fields = [numberField(RPC.sequence, this.sequence++), numberField(RPC.request, method.id)];
		if (argument)
			fields.push(bytesField(method.argument, argument));
		this.port.onmessage({data: bytesField(STREAM.message, Buffer.concat(fields))});

		const messages = values(Buffer.concat(this.replies.splice(0)), STREAM.message);
		if (!messages.length)
			throw new Error('the trace processor did not reply');
		throwIfSet(messages, RPC.fatalError);
		const results = messages.flatMap(m => values(m, method.result));
		throwIfSet(results, method.error);
		return results;
	}
}

function load(engine, file) {
	const trace = fs.readFileSync(file);
	if (!trace.length)
		throw new Error(`${file} is empty`);
	for (let at = 0; at < trace.length; at += CHUNK_SIZE)
		engine.call(APPEND, trace.subarray(at, at + CHUNK_SIZE));
	engine.call(FINALIZE);
}

// A batch lists its cells' types in order, and their values apart by type.
function cells(batch) {
	const packed = field => Buffer.concat(values(batch, field));
	const integers = new Reader(packed(BATCH.integers));
	const reals = new Reader(packed(BATCH.reals));
	const strings = packed(BATCH.strings).toString().split('\0').values();
	const blobs = values(batch, BATCH.blobs).values();
	return Array.from(packed(BATCH.types), type => {
		switch (type) {
		case CELL.integer: return BigInt.asIntN(64, integers.varint());
		case CELL.real: return reals.bytes(8).readDoubleLE();
		case CELL.string: return strings.next().value;
		case CELL.blob: return blobs.next().value.toString('hex');
		default: return 'NULL';
		}
	});
}

function query(engine, sql) {
	const results = engine.call(QUERY, bytesField(QUERY_ARGS.sql, Buffer.from(sql)));
	const width = values(results[0], RESULT.columnNames).length;
	return results.flatMap(result => values(result, RESULT.batch)).flatMap(cells)
		.map((cell, i) => cell + ((i + 1) % width ? '\t' : '\n')).join('');
}

async function main(directory, trace, ...queries) {
	const engine = new Engine(directory);
	// The worker finishes starting in a callback.
	await new Promise(resolve => setTimeout(resolve));
	load(engine, trace);
	for (const sql of queries)
		process.stdout.write(query(engine, sql));
}

function fail(error) {
	// A reader such as head may leave early.
	if (error.code === 'EPIPE')
		return;
	console.error(`tools/perfetto-query: ${error.message ?? error}`);
	process.exitCode = 1;
}

process.stdout.on('error', fail);
main(...process.argv.slice(2)).catch(fail);
