// worker.cjs FOLDER: plays the browser for the web worker that holds Perfetto's engine. The requests
// come on stdin, and the replies go to stdout.
const { readFileSync, writeSync } = require("node:fs");
const { basename, join } = require("node:path");
const { runInThisContext } = require("node:vm");

const [folder, requests] = [process.argv[2], readFileSync(0)];

class LocalRequest {
  open(_, address) {
    this.response = new Uint8Array(readFileSync(join(folder, basename(address)))).buffer;
  }
  send() {}
}

globalThis.XMLHttpRequest = LocalRequest;
globalThis.WorkerGlobalScope = class {};
globalThis.importScripts = () => {};
globalThis.location = { href: "file:///" };
globalThis.self = globalThis;
// The engine must not find out that this is Node, nor print among the replies.
delete globalThis.process;
console.log = console.error;

runInThisContext(readFileSync(join(folder, "engine_bundle.js"), "utf8"));
const channel = { postMessage: (reply) => writeSync(1, reply) };
globalThis.onmessage({ data: channel });
setTimeout(() => channel.onmessage({ data: new Uint8Array(requests) }), 100);
