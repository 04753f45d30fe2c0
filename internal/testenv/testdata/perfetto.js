// Loads a trace in Perfetto's trace processor, and prints the answer to each query as a line of JSON.
// Usage: node perfetto.js FOLDER TRACE SQL...   FOLDER holds engine_bundle.js and trace_processor.wasm.
"use strict";
const fs = require("fs");
const path = require("path");
const vm = require("vm");
const [folder, trace, ...queries] = process.argv.slice(2);

function varint(n) {
  return n < 128 ? [n] : [(n % 128) + 128, ...varint(Math.floor(n / 128))];
}

function field(number, bytes) {
  return Buffer.concat([Buffer.from([...varint(number * 8 + 2), ...varint(bytes.length)]), bytes]);
}

// Returns the values of a field that has a length, such as a string or a message.
function values(bytes, number) {
  const found = [];
  let at = 0;
  const next = () => {
    let n = 0;
    for (let scale = 1, more = true; more; scale *= 128) {
      n += (bytes[at] & 127) * scale;
      more = bytes[at++] > 127;
    }
    return n;
  };
  while (at < bytes.length) {
    const tag = next();
    const length = next();
    if (tag % 8 !== 2) continue;
    if (tag >> 3 === number) found.push(bytes.subarray(at, at + length));
    at += length;
  }
  return found;
}

// The engine expects to be a browser's worker.
const worker = {
  console: { log() {}, warn() {}, error: console.error },
  importScripts() {},
  location: { href: "file:///" },
  XMLHttpRequest: class {
    open(_, url) { this.url = url; }
    send() { this.response = fs.readFileSync(path.join(folder, path.basename(this.url))); }
  },
  performance, setTimeout, TextDecoder, TextEncoder, Uint8Array, crypto,
};
worker.self = worker;
const replies = [];
const port = { postMessage: (bytes) => replies.push(Buffer.from(bytes)) };
let sequence = 0;

// The numbers are those of protos/perfetto/trace_processor/trace_processor.proto.
function call(method, fields, resultField) {
  const request = Buffer.concat([Buffer.from([8, ...varint(sequence++), 16, method]), fields]);
  port.onmessage({ data: field(1, request) });
  return values(Buffer.concat(replies.splice(0)), 1).flatMap((reply) => values(reply, resultField));
}

function fail(errors) {
  if (errors.some((e) => e.length > 0)) throw new Error(errors.join());
}

function run() {
  worker.onmessage({ data: port });
  fail(call(1, field(101, fs.readFileSync(trace)), 201).flatMap((result) => values(result, 1)));
  call(2, Buffer.alloc(0), 0);
  for (const sql of queries) {
    const wrapped = `SELECT json_group_array(CAST(answer AS TEXT)) FROM (${sql})`;
    const results = call(3, field(103, field(1, Buffer.from(wrapped))), 203);
    fail(results.flatMap((result) => values(result, 2)));
    const cells = results.flatMap((result) => values(result, 3)).flatMap((batch) => values(batch, 5));
    console.log(Buffer.concat(cells).toString().replace(/\0$/, ""));
  }
}

vm.runInNewContext(fs.readFileSync(path.join(folder, "engine_bundle.js"), "utf8"), worker);
process.once("beforeExit", run); // the engine is ready when it has nothing more to do
