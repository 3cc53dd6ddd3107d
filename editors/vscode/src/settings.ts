import { dirname } from "node:path";
import * as vscode from "vscode";

export function setting<T>(name: string, file?: vscode.Uri): T | undefined {
  return vscode.workspace.getConfiguration("wavedbg", file).get<T>(name);
}

export function program(): string {
  return setting<string>("path") || "wavedbg";
}

/** The folder that the relative paths among a file's options count from. */
export function folderOf(file: vscode.Uri): string {
  return vscode.workspace.getWorkspaceFolder(file)?.uri.fsPath ?? dirname(file.fsPath);
}
