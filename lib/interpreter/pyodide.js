// What Node runs at the wasm level: it boots Pyodide, and hands over to boot.py for good.
// Python can reach all that is here, so none of it is a boundary. The sandbox is.
"use strict";

const fs = require("node:fs");
const { Writable } = require("node:stream");

const PYODIDE = "/.wasm/pyodide/"; // as in lib/wire/wasi.h
const INTERRUPT_SIGNAL = 63; // as in cells.py
const ANSWERS = 3;
const GLANCE_MS = 5; // between two looks for the host's request to stop
const EXIT_NO_RUNTIME = 126;
const BOOT = `
import os, sys
try:
    exec(os.environ["AGENTBOX_PY"].partition("\\f")[0])
except SystemExit as leaving:
    print(leaving, file=sys.stderr, flush=True)
    os._exit(1)
`;

// As lib/host/wasm/pyodide.c packs it.
function readList(name) {
  const list = [];
  while (name + list.length in process.env) list.push(process.env[name + list.length]);
  return list;
}

function readEnvironment() {
  const pairs = readList("VARIABLE_").map((pair) => pair.match(/^([^=]*)=(.*)$/s).slice(1));
  return { ...Object.fromEntries(pairs), AGENTBOX_PY: process.env.AGENTBOX_PY };
}

// Node's own streams make their pipes non-blocking, and write only when Python yields, which is never.
function replaceStreams() {
  ["stdin", "stdout", "stderr"].forEach((name, fd) => {
    const write = (chunk, _, done) => (fs.writeSync(fd, chunk), done());
    Object.defineProperty(process, name, { value: Object.assign(new Writable({ write }), { fd }) });
  });
}

// The host's frames. Python never yields to Node, so no event or signal would be seen.
class Link {
  chunk = Buffer.alloc(1 << 16);
  early = 0; // bytes of the chunk that were read by a glance
  lastGlance = 0;
  asleep = new Int32Array(new SharedArrayBuffer(4));

  constructor() {
    try {
      this.impatient = fs.openSync("/dev/stdin", fs.constants.O_RDONLY | fs.constants.O_NONBLOCK);
    } catch {
      // With no /proc a cell can't be interrupted, and the host kills the interpreter instead.
    }
  }

  hasRequest() {
    const limit = Error.stackTraceLimit;
    Error.stackTraceLimit = 0; // most of what a failed read costs
    try {
      if (this.impatient !== undefined) this.early ||= fs.readSync(this.impatient, this.chunk);
    } catch (error) {
      if (error.code !== "EAGAIN") throw error;
    } finally {
      Error.stackTraceLimit = limit;
    }
    return this.early > 0;
  }

  read(buffer) {
    const length = this.early || fs.readSync(0, this.chunk);
    this.early = 0;
    return this.chunk.copy(buffer, 0, 0, length);
  }

  sleep(milliseconds) {
    Atomics.wait(this.asleep, 0, 0, milliseconds);
  }

  // CPython reads this every few instructions, and takes it for a signal that has come.
  countdown = 0;
  get 0() {
    if (this.countdown-- > 0) return 0;
    this.countdown = 16;
    const now = Date.now();
    if (Math.abs(now - this.lastGlance) < GLANCE_MS) return 0;
    this.lastGlance = now;
    return this.hasRequest() ? INTERRUPT_SIGNAL : 0;
  }
  set 0(_) {}
}

// A device, so that Python moves frames with os.read and os.write, as it does natively.
function addChannel(FS, link) {
  const device = FS.makedev(200, 0);
  const view = (heap, offset, length) => new Uint8Array(heap.buffer, heap.byteOffset + offset, length);
  FS.registerDevice(device, {
    read: (_, heap, offset, length) => link.read(view(heap, offset, length)),
    write: (_, heap, offset, length) => fs.writeSync(ANSWERS, view(heap, offset, length)),
  });
  FS.mkdev("/dev/agentbox", 0o600, device);
}

function connect(pyodide, folders, variables) {
  const link = new Link();
  for (const folder of folders) {
    pyodide.FS.mkdirTree(folder);
    pyodide.FS.mount(pyodide.FS.filesystems.NODEFS, { root: fs.realpathSync(folder) }, folder);
  }
  pyodide.FS.chdir(process.cwd());
  pyodide.setStdin({ read: () => 0 });
  pyodide.setStdout({ write: (bytes) => fs.writeSync(1, bytes) });
  pyodide.setStderr({ write: (bytes) => fs.writeSync(2, bytes) });
  addChannel(pyodide.FS, link);
  pyodide.registerJsModule("_agentbox_node", {
    listen: () => pyodide.setInterruptBuffer(link),
    has_request: () => link.hasRequest(),
    sleep: (milliseconds) => link.sleep(milliseconds),
    leave: (status) => process.reallyExit(status),
    cpu_time: () => Object.values(process.cpuUsage()).reduce((a, b) => a + b),
    variables: JSON.stringify(variables),
    lists: JSON.stringify(process.argv.slice(1)),
  });
}

async function main() {
  replaceStreams();
  const { loadPyodide } = await import(PYODIDE + "pyodide.mjs");
  const env = readEnvironment();
  const names = Object.keys(env);
  const pyodide = await loadPyodide({ indexURL: PYODIDE, env, jsglobals: Object.create(null) });
  connect(pyodide, readList("FOLDER_").map((folder) => folder.slice(1)), names);
  return pyodide;
}

function fail(status, what, error) {
  fs.writeSync(2, `agentbox: ${what}: ${error?.message ?? error}\n`);
  process.reallyExit(status);
}

main().then(
  (pyodide) => {
    try {
      pyodide.runPython(BOOT);
    } catch (error) {
      fail(1, "Pyodide has failed", error);
    }
  },
  (error) => fail(EXIT_NO_RUNTIME, "Pyodide can't start", error),
);
