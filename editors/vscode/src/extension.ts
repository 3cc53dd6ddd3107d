import { execFile } from "node:child_process";
import { basename, resolve } from "node:path";
import { promisify } from "node:util";
import * as vscode from "vscode";
import { LanesDisplay } from "./lanes";
import { Problems } from "./problems";
import { asHtml, page } from "./render";
import { folderOf, program, setting } from "./settings";

const TYPE = "wavedbg";

export function activate(context: vscode.ExtensionContext): void {
  const lanes = new LanesDisplay(vscode.Uri.joinPath(context.extensionUri, "media"));
  const problems = new Problems();
  const onFile = (act: (file: vscode.Uri) => unknown) => (given?: vscode.Uri) => {
    const file = given ?? vscode.window.activeTextEditor?.document.uri;
    return file && act(file);
  };
  context.subscriptions.push(
    lanes,
    problems,
    vscode.debug.registerDebugConfigurationProvider(TYPE, { resolveDebugConfiguration: complete }),
    vscode.debug.registerDebugAdapterDescriptorFactory(TYPE, {
      createDebugAdapterDescriptor: adapter,
    }),
    vscode.debug.onDidChangeActiveStackItem(() => lanes.refresh()),
    vscode.debug.onDidChangeActiveDebugSession(() => lanes.refresh()),
    vscode.debug.onDidStartDebugSession(({ type, configuration }) => {
      const { program: path, args, cwd } = configuration;
      // A whole capture takes long to check, and a device's options are none of check's.
      const words: string[] = args ?? [];
      const isPlain = !words.some((word) => /^--(backend|at|no-checks|save)\b/.test(word));
      if (type === TYPE && isPlain && !path.endsWith(".wavetrace")) {
        void problems.check(vscode.Uri.file(resolve(cwd ?? "", path)), words, cwd);
      }
    }),
    vscode.window.onDidChangeVisibleTextEditors(() => lanes.draw()),
    vscode.window.registerWebviewViewProvider("wavedbg.lanes", lanes),
    vscode.window.registerCustomEditorProvider("wavedbg.trace", {
      openCustomDocument: (uri: vscode.Uri) => ({ uri, dispose: (): void => {} }),
      resolveCustomEditor: ({ uri }, panel) => openTrace(uri, panel.webview),
    }),
    vscode.workspace.onDidSaveTextDocument((document) => problems.saved(document)),
    vscode.commands.registerCommand(
      "wavedbg.check",
      onFile((file) => problems.check(file)),
    ),
    vscode.commands.registerCommand("wavedbg.debug", onFile(debug)),
  );
}

/** VS Code says nothing when it cannot start an adapter, so the program is tried first. */
async function adapter(): Promise<vscode.DebugAdapterExecutable> {
  await promisify(execFile)(program(), ["--version"]).catch((error: Error) => {
    const advice = "Install it, or name it in the setting wavedbg.path.";
    throw new Error(`Cannot run ${program()} (${error.message}). ${advice}`);
  });
  return new vscode.DebugAdapterExecutable(program(), ["dap"]);
}

function configurationFor(file: vscode.Uri): vscode.DebugConfiguration {
  const isTrace = file.path.endsWith(".wavetrace");
  return {
    type: TYPE,
    request: "launch",
    name: basename(file.fsPath),
    program: file.fsPath,
    args: isTrace ? [] : setting<string[]>("args", file),
    cwd: folderOf(file),
    stopOnEntry: isTrace || undefined,
  };
}

function debug(file: vscode.Uri): Thenable<boolean> {
  return vscode.debug.startDebugging(
    vscode.workspace.getWorkspaceFolder(file),
    configurationFor(file),
  );
}

/** F5 with no launch configuration means the open file. */
function complete(
  folder: vscode.WorkspaceFolder | undefined,
  given: vscode.DebugConfiguration,
): vscode.DebugConfiguration | undefined {
  const file = vscode.window.activeTextEditor?.document.uri;
  const whole: vscode.DebugConfiguration | undefined = given.program
    ? given
    : file && { ...configurationFor(file), noDebug: given.noDebug };
  const hasBreakpoint = vscode.debug.breakpoints.some((breakpoint) => breakpoint.enabled);
  return (
    whole && {
      ...whole,
      cwd: whole.cwd ?? folder?.uri.fsPath,
      stopOnEntry: whole.stopOnEntry ?? !hasBreakpoint,
    }
  );
}

/** Lists the trace's dispatches, and steps through it. */
function openTrace(file: vscode.Uri, webview: vscode.Webview): void {
  const options = { maxBuffer: 1 << 28 };
  execFile(program(), ["list", "--", file.fsPath], options, (error, stdout, stderr) => {
    webview.html = page(`<pre>${asHtml(stdout + stderr || String(error?.message))}</pre>`);
    if (!error) {
      void debug(file);
    }
  });
}
