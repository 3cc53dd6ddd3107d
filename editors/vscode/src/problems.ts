// The findings of `wavedbg check`, as problems.

import { execFile } from "node:child_process";
import { pathToFileURL } from "node:url";
import * as vscode from "vscode";
import { folderOf, program, setting } from "./settings";

interface SarifLocation {
  physicalLocation: { artifactLocation: { uri: string }; region?: { startLine: number } };
  message?: { text: string };
}

interface SarifResult {
  ruleId: string;
  level: "error" | "warning" | "note";
  message: { text: string };
  locations: [SarifLocation];
  relatedLocations?: SarifLocation[];
}

const SEVERITIES = {
  error: vscode.DiagnosticSeverity.Error,
  warning: vscode.DiagnosticSeverity.Warning,
  note: vscode.DiagnosticSeverity.Information,
};

interface Checked {
  args: string[];
  cwd: string;
  problems: vscode.DiagnosticCollection;
  running?: AbortController;
}

export class Problems implements vscode.Disposable {
  private readonly checked = new Map<string, Checked>();

  async check(file: vscode.Uri, args?: string[], cwd?: string): Promise<void> {
    const earlier = this.checked.get(file.fsPath);
    earlier?.running?.abort();
    const running = new AbortController();
    const entry: Checked = {
      args: args ?? setting<string[]>("args", file) ?? [],
      cwd: cwd ?? folderOf(file),
      problems: earlier?.problems ?? vscode.languages.createDiagnosticCollection("wavedbg"),
      running,
    };
    this.checked.set(file.fsPath, entry);
    const words = ["check", "--format", "sarif", ...entry.args, "--", file.fsPath];
    const options = { cwd: entry.cwd, signal: running.signal, maxBuffer: 1 << 28 };
    const [output, complaint] = await new Promise<[string, string]>((resolve) => {
      execFile(program(), words, options, (error, stdout, stderr) => {
        resolve([stdout, stderr || (error?.message ?? "")]);
      });
    });
    if (!running.signal.aborted) {
      entry.problems.clear();
      entry.problems.set(output ? diagnostics(output, entry.cwd) : [[file, [failure(complaint)]]]);
    }
  }

  /** A file may include the one that was saved, so all are checked again. */
  saved(document: vscode.TextDocument): void {
    const isShader = ["slang", "hlsl", "glsl", "wgsl"].includes(document.languageId);
    for (const [path, { args, cwd }] of [...this.checked]) {
      const file = vscode.Uri.file(path);
      if ((isShader || path === document.uri.fsPath) && setting<boolean>("checkOnSave", file)) {
        void this.check(file, args, cwd);
      }
    }
  }

  dispose(): void {
    for (const { problems, running } of this.checked.values()) {
      running?.abort();
      problems.dispose();
    }
  }
}

function failure(text: string): vscode.Diagnostic {
  const diagnostic = new vscode.Diagnostic(new vscode.Range(0, 0, 0, 0), text.trim());
  diagnostic.source = "wavedbg";
  return diagnostic;
}

function diagnostics(sarif: string, cwd: string): [vscode.Uri, vscode.Diagnostic[]][] {
  const place = ({ physicalLocation }: SarifLocation): vscode.Location => {
    const uri = new URL(physicalLocation.artifactLocation.uri, pathToFileURL(`${cwd}/`));
    const line = (physicalLocation.region?.startLine ?? 1) - 1;
    const range = new vscode.Range(line, 0, line, Number.MAX_SAFE_INTEGER);
    return new vscode.Location(vscode.Uri.parse(uri.href), range);
  };
  const results: SarifResult[] = JSON.parse(sarif).runs[0].results;
  return results.map((result) => {
    const { uri, range } = place(result.locations[0]);
    const diagnostic = new vscode.Diagnostic(range, result.message.text, SEVERITIES[result.level]);
    diagnostic.source = "wavedbg";
    diagnostic.code = result.ruleId;
    diagnostic.relatedInformation = result.relatedLocations?.map(
      (related) =>
        new vscode.DiagnosticRelatedInformation(place(related), related.message?.text ?? ""),
    );
    return [uri, [diagnostic]];
  });
}
