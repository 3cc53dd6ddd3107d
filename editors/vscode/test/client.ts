// Microsoft's test client, with every message of the adapter checked against the protocol's schema.

import assert from "node:assert/strict";
import type { ChildProcessWithoutNullStreams } from "node:child_process";
import { mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { DebugClient } from "@vscode/debugadapter-testsupport";
import type { DebugProtocol } from "@vscode/debugprotocol";
import Ajv from "ajv-draft-04";

function needed(variable: string): string {
  return process.env[variable] ?? assert.fail(`${variable} is not set; .ci/run sets it`);
}

export const WAVEDBG = needed("WAVEDBG");
const schemas = new Ajv({ strict: false, validateFormats: false, validateSchema: false });
schemas.addSchema(JSON.parse(readFileSync(needed("WAVEDBG_DAP_SCHEMA"), "utf8")), "dap");

type Message = Partial<DebugProtocol.Response & DebugProtocol.Event>;

export class Editor extends DebugClient {
  readonly folder = realpathSync(mkdtempSync(join(tmpdir(), "wavedbg é ")));
  readonly messages: Message[] = [];
  thread = 1;

  constructor() {
    super(WAVEDBG, "dap", "wavedbg");
    this.defaultTimeout = 30_000;
  }

  get adapter(): ChildProcessWithoutNullStreams {
    return Reflect.get(this, "_adapterProcess");
  }

  write(name: string, text: string): string {
    writeFileSync(join(this.folder, name), text);
    return join(this.folder, name);
  }

  async open(program: string, args: string[] = [], stopOnEntry = false): Promise<void> {
    await this.initializeRequest({ adapterID: "wavedbg", supportsProgressReporting: true });
    await this.send("launch", { program, args, stopOnEntry, cwd: this.folder });
  }

  async breakAt(path: string, ...breakpoints: DebugProtocol.SourceBreakpoint[]) {
    return (await this.setBreakpointsRequest({ source: { path }, breakpoints })).body.breakpoints;
  }

  /** Sends a request, and gives the stop that follows with its frames. */
  async stopAfter(command: string, more: object = {}) {
    const asked = { threadId: this.thread, ...more };
    const [event] = await Promise.all([this.waitForEvent("stopped"), this.send(command, asked)]);
    this.thread = event.body.threadId;
    const frames = (await this.stackTraceRequest({ threadId: this.thread })).body.stackFrames;
    const top = frames[0] ?? assert.fail("there is no frame");
    return { ...(event as DebugProtocol.StoppedEvent).body, frames, top, line: top.line };
  }

  async value(expression: string, frameId?: number, context = "watch"): Promise<string> {
    return (await this.evaluateRequest({ expression, frameId, context })).body.result;
  }

  async children(variablesReference: number, more: object = {}) {
    return (await this.variablesRequest({ variablesReference, ...more })).body.variables;
  }

  outputs(category: string): DebugProtocol.OutputEvent["body"][] {
    const all = this.messages.filter((message) => message.event === "output");
    return all.map((message) => message.body).filter((body) => body.category === category);
  }
}

function validate(message: Message): void {
  const word = message.event ?? message.command ?? "";
  const own = word.charAt(0).toUpperCase() + word.slice(1) + (message.event ? "Event" : "Response");
  const name = message.success === false ? "ErrorResponse" : word === "lanes" ? "Response" : own;
  const isValid = schemas.validate(`dap#/definitions/${name}`, message);
  assert.ok(isValid, `${schemas.errorsText()} in ${JSON.stringify(message)}`);
}

export function session(name: string, body: (editor: Editor) => Promise<void>): void {
  test(name, { timeout: 120_000 }, async () => {
    const editor = new Editor();
    const dispatch = Reflect.get(editor, "dispatch").bind(editor);
    Reflect.set(editor, "dispatch", (text: string) => {
      editor.messages.push(JSON.parse(text));
      dispatch(text);
    });
    await editor.start();
    try {
      await body(editor);
    } finally {
      await editor.stop();
      rmSync(editor.folder, { recursive: true });
    }
    editor.messages.forEach(validate);
    assert.deepEqual(
      editor.messages.map((message) => message.seq),
      editor.messages.map((_, index) => index + 1),
    );
  });
}
