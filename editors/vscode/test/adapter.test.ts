import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { appendFileSync } from "node:fs";
import { session, WAVEDBG } from "./client";

const SHADER = `RWStructuredBuffer<uint> Out;
uint twice(uint x) {
    uint y = x * 2;
    return y;
}
[numthreads(8, 1, 1)]
void main(uint t : SV_GroupIndex) {
    uint x = t + 100;
    float2 v = float2(t, 0.5);
    uint total = 0;
    for (uint i = 0; i < 5; i++)
        total += twice(i + t);
    if (t == 6)
        printf("t is %u", t);
    Out[t] = total + x + uint(v.x);
}
`;
const NARROW = ["--wave-size", "4", "--buffer", "Out=zeros:8"];

const RACE = `@group(0) @binding(0) var<storage, read_write> out: array<u32>;
@compute @workgroup_size(4) fn main(@builtin(global_invocation_id) id: vec3u) {
    let slot = select(id.x, 2u, id.x == 5u);
    out[slot] = id.x;
}
`;

session("Microsoft's own sequence meets a breakpoint", async (editor) => {
  const path = editor.write("a.slang", SHADER);
  await editor.hitBreakpoint({ program: path }, { path, line: 10 });
});

session("waves are threads, and frames have their own variables", async (editor) => {
  const path = editor.write("a.slang", `\ufeff${SHADER.replaceAll("\n", "\r\n")}`);
  await editor.open(path, NARROW);
  await editor.breakAt(path, { line: 4, hitCondition: "3" });
  const stop = await editor.stopAfter("configurationDone");
  assert.deepEqual(
    stop.frames.map((frame) => [frame.name, frame.line, frame.source?.path]),
    [
      ["twice", 4, path],
      ["main", 12, path],
    ],
  );
  assert.equal(await editor.value("x", stop.top.id, "hover"), "[2, 3, 4, 5]");
  assert.equal(await editor.value("x", stop.frames[1]?.id), "[100, 101, 102, 103]");
  assert.equal((await editor.threadsRequest()).body.threads.length, 2);
  const second = (await editor.stackTraceRequest({ threadId: 2 })).body.stackFrames;
  assert.equal(await editor.value("t", second.at(-1)?.id), "[4, 5, 6, 7]");

  const scopes = (await editor.scopesRequest({ frameId: stop.frames[1]?.id ?? 0 })).body.scopes;
  const locals = await editor.children(scopes[0]?.variablesReference ?? 0);
  const local = (name: string) => locals.find((it) => it.name === name) ?? assert.fail(name);
  assert.deepEqual([local("i").value, local("i").variablesReference], ["2", 0]);
  const parts = await editor.children(local("v").variablesReference);
  assert.deepEqual(
    parts.slice(0, 4).map((part) => `${part.name}: ${part.value}`),
    ["x: [0.0, 1.0, 2.0, 3.0]", "y: 0.5", "lane 0: (0.0, 0.5)", "lane 1: (1.0, 0.5)"],
  );
  const lanes = await editor.children(local("x").variablesReference, { format: { hex: true } });
  assert.deepEqual([lanes[3]?.name, lanes[3]?.value], ["lane 3", "0x67"]);
  const [buffer] = await editor.children(scopes[1]?.variablesReference ?? 0);
  assert.deepEqual([buffer?.name, buffer?.indexedVariables], ["Out", 8]);
  const page = { filter: "indexed", start: 6, count: 5 };
  const elements = await editor.children(buffer?.variablesReference ?? 0, page);
  assert.deepEqual(
    elements.map((element) => element.evaluateName),
    ["Out[6]", "Out[7]"],
  );
});

session("it steps both ways, and ends only when asked to go past the end", async (editor) => {
  await editor.open(editor.write("a.slang", SHADER), NARROW, true);
  const lines = [(await editor.stopAfter("configurationDone")).line];
  for (const move of [
    "next",
    "next",
    "stepBack",
    "next",
    "next",
    "next",
    "stepIn",
    "stepOut",
    "reverseContinue",
  ]) {
    lines.push((await editor.stopAfter(move)).line);
  }
  assert.deepEqual(lines, [8, 9, 10, 9, 10, 11, 12, 3, 12, 8]);
  assert.equal((await editor.stopAfter("continue")).text, "The wave ends here.");
  await Promise.all([editor.waitForEvent("terminated"), editor.continueRequest({ threadId: 1 })]);
});

session("breakpoints that come before the launch find their wave and lane", async (editor) => {
  const path = editor.write("a.slang", SHADER);
  await editor.initializeRequest();
  const [pending] = await editor.breakAt(
    path,
    { line: 15, condition: "x == 106" },
    { line: 9, condition: "z" },
  );
  await editor.configurationDoneRequest();
  const stop = await editor.stopAfter("launch", { program: path, args: NARROW });
  assert.deepEqual([stop.threadId, stop.line, stop.hitBreakpointIds], [2, 15, [pending?.id]]);
  const told = editor.messages.filter((message) => message.event === "breakpoint");
  assert.deepEqual(
    told.map((message) => message.body.breakpoint.verified),
    [true, false],
  );
  const { body } = await editor.send("lanes", { frameId: stop.top.id });
  const printing = body.files[0].lines.find((line: { line: number }) => line.line === 14);
  assert.deepEqual([body.lane, printing.active], [2, [false, false, true, false]]);
});

session("log points and printf write to the console, and stop nothing", async (editor) => {
  const path = editor.write("a.slang", SHADER);
  await editor.open(path, NARROW);
  await editor.breakAt(path, { line: 12, logMessage: "i={i} total={total}", hitCondition: "% 2" });
  await Promise.all([editor.waitForEvent("terminated"), editor.configurationDoneRequest()]);
  const logged = editor.outputs("console").filter((output) => output.line === 12);
  assert.deepEqual(
    logged.map((it) => it.output),
    ["i=1 total=[0, 2, 4, 6]\n", "i=3 total=[6, 12, 18, 24]\n"],
  );
  assert.deepEqual(
    editor.outputs("stdout").map((it) => [it.output, it.line]),
    [["t is 6\n", 14]],
  );
});

session("function and data breakpoints stop", async (editor) => {
  await editor.open(editor.write("a.slang", SHADER), NARROW);
  await editor.setFunctionBreakpointsRequest({ breakpoints: [{ name: "twice" }] });
  assert.equal((await editor.stopAfter("configurationDone")).line, 3);
  await editor.setFunctionBreakpointsRequest({ breakpoints: [] });
  const { dataId } = (await editor.dataBreakpointInfoRequest({ name: "Out[1]" })).body;
  await editor.setDataBreakpointsRequest({ breakpoints: [{ dataId: dataId ?? "" }] });
  const stop = await editor.stopAfter("continue");
  assert.deepEqual(
    [stop.reason, stop.line, await editor.value("Out[1]")],
    ["data breakpoint", 15, "132"],
  );
});

session(
  "a finding in another workgroup is an exception, and the console takes commands",
  async (editor) => {
    await editor.open(editor.write("a.wgsl", RACE), ["--groups", "2"]);
    const stop = await editor.stopAfter("configurationDone");
    assert.deepEqual([stop.reason, stop.line], ["exception", 4]);
    assert.equal(
      (await editor.exceptionInfoRequest({ threadId: 1 })).body.exceptionId,
      "data-race",
    );
    assert.equal(await editor.value("slot", stop.top.id, "repl"), "[4, 2, 6, 7]");
    const moved = await editor.stopAfter("evaluate", { expression: "other", context: "repl" });
    assert.equal(await editor.value("print slot", moved.top.id, "repl"), "slot = [ 0, 1, 2, 3 ]");
    await assert.rejects(editor.value("next", moved.top.id, "hover"), /nothing named `next`/);
    const { targets } = (await editor.completionsRequest({ text: "print 1 + sl", column: 13 }))
      .body;
    assert.deepEqual(targets, [{ label: "slot", start: 11, length: 2 }]);
  },
);

session("a job's breakpoint is met in a later dispatch", async (editor) => {
  const path = editor.write("b.slang", SHADER);
  editor.write("a.wgsl", RACE);
  await editor.open(
    editor.write("job.toml", '[[dispatch]]\nshader = "a.wgsl"\n[[dispatch]]\nshader = "b.slang"\n'),
  );
  await editor.breakAt(path, { line: 10 });
  const stop = await editor.stopAfter("configurationDone");
  assert.deepEqual([stop.top.source?.path, stop.line], [path, 10]);
});

session("a trace gives its own source once the file has changed", async (editor) => {
  const path = editor.write("a.wgsl", RACE);
  execFileSync(WAVEDBG, ["record", path, "-o", `${path}.wavetrace`]);
  appendFileSync(path, "// edited\n");
  await editor.open(`${path}.wavetrace`, [], true);
  assert.match((await editor.breakAt(path, { line: 4 }))[0]?.message ?? "", /differs/);
  const { source } = (await editor.stopAfter("configurationDone")).top;
  assert.equal(source?.path, undefined);
  const { body } = await editor.sourceRequest({ sourceReference: source?.sourceReference ?? 0 });
  assert.equal(body.content, RACE);
  await editor.setBreakpointsRequest({ source: source ?? {}, breakpoints: [{ line: 4 }] });
  assert.equal((await editor.stopAfter("continue")).line, 4);
});

for (const [name, text, line] of [
  ["a.slang", SHADER.replace("t + 100", "nothing"), 8],
  ["a.wgsl", RACE.replace("= id.x;", "= nothing;"), 4],
  ["a.comp", "#version 450\nvoid main() {\n  nothing = 1;\n}\n", 3],
] as const) {
  session(`a compile error in ${name} is shown at its line`, async (editor) => {
    const path = editor.write(name, text);
    await assert.rejects(editor.open(path), /nothing/);
    assert.deepEqual(
      editor.outputs("stderr").map((it) => [it.source?.path, it.line]),
      [[path, line]],
    );
  });
}

session("a long run shows progress, and can be cancelled", async (editor) => {
  const slow = RACE.replace(
    "out[slot] = id.x;",
    "for (var i = 0u; i < 99999u; i++) { out[0] += i; }",
  );
  const launching = editor.open(editor.write("a.wgsl", slow), ["--groups", "60000"]);
  const { body } = await editor.waitForEvent("progressStart");
  await Promise.all([
    assert.rejects(launching, /cancelled/),
    editor.send("cancel", { progressId: body.progressId }),
  ]);
});

session("malformed requests get errors, and the adapter lives on", async (editor) => {
  for (const body of ["{", "[]", '{"seq":900,"type":"request"}', "é"]) {
    editor.adapter.stdin.write(`Content-Length: ${Buffer.byteLength(body)}\r\n\r\n${body}`);
  }
  editor.adapter.stdin.write("Content-Length: many\r\n\r\n");
  await assert.rejects(editor.send("stackTrace", { threadId: 1 }), /nothing is launched/);
  assert.equal(editor.messages.filter((message) => message.success === false).length, 6);
  await assert.rejects(editor.send("launch", { program: 7 }), /malformed/);
  await assert.rejects(editor.open("missing.slang"), /cannot read/);
  await assert.rejects(editor.open("a.wgsl", ["--nonsense"]), /nonsense/);
  await editor.open(editor.write("a.wgsl", RACE), [], true);
  await editor.stopAfter("configurationDone");
  const wrong: [string, object][] = [
    ["teleport", {}],
    ["next", { threadId: 99 }],
    ["next", { threadId: -1 }],
    ["scopes", { frameId: 0 }],
    ["variables", { variablesReference: 1e9 }],
    ["source", { sourceReference: 5 }],
    ["evaluate", {}],
    ["setExceptionBreakpoints", { filters: ["all"] }],
  ];
  for (const [command, given] of wrong) {
    await assert.rejects(editor.send(command, given), command);
  }
  assert.equal((await editor.stopAfter("next")).line, 4);
});
