// Each line's mask beside the source, and the view of the lanes. Both follow the selected frame.

import * as vscode from "vscode";
import { type Lanes, lanesHtml, mask, page } from "./render";

export class LanesDisplay implements vscode.WebviewViewProvider, vscode.Disposable {
  private view: vscode.WebviewView | undefined;
  private lanes: Lanes | undefined;
  private requests = 0;
  private readonly masks = vscode.window.createTextEditorDecorationType({
    before: { margin: "0 1ch 0 0" },
  });

  constructor(private readonly media: vscode.Uri) {}

  resolveWebviewView(view: vscode.WebviewView): void {
    view.webview.options = { localResourceRoots: [this.media] };
    view.onDidDispose(() => {
      this.view = undefined;
    });
    this.view = view;
    this.draw();
  }

  async refresh(): Promise<void> {
    const [item, request] = [vscode.debug.activeStackItem, ++this.requests];
    const isOurs = item instanceof vscode.DebugStackFrame && item.session.type === "wavedbg";
    if (!isOurs && vscode.debug.activeDebugSession?.type === "wavedbg") {
      // Between two stops the masks stay, so that the text does not jump.
      return;
    }
    const asked = isOurs
      ? item.session.customRequest("lanes", { frameId: item.frameId })
      : undefined;
    // The frame may be gone by the time that it is asked about.
    const lanes: Lanes | undefined = await asked?.then(undefined, () => undefined);
    if (request === this.requests) {
      this.lanes = lanes;
      this.draw();
    }
  }

  draw(): void {
    for (const editor of vscode.window.visibleTextEditors) {
      editor.setDecorations(this.masks, this.decorations(editor.document));
    }
    const webview = this.view?.webview;
    if (webview) {
      const uri = webview.asWebviewUri(vscode.Uri.joinPath(this.media, "lanes.css")).toString();
      const body = this.lanes ? lanesHtml(this.lanes) : "<p>No wave is stopped.</p>";
      webview.html = page(body, { source: webview.cspSource, uri });
    }
  }

  /** Every line gets the same width, so that the code stays aligned. */
  private decorations(document: vscode.TextDocument): vscode.DecorationOptions[] {
    const reference = Number(new URLSearchParams(document.uri.query).get("ref"));
    const file = this.lanes?.files.find(({ source }) =>
      source.path === undefined
        ? document.uri.scheme === "debug" && source.sourceReference === reference
        : vscode.Uri.file(source.path).fsPath === document.uri.fsPath,
    );
    if (!this.lanes || !file || document.isDirty) {
      return [];
    }
    const ran = new Map(file.lines.map((line) => [line.line - 1, line]));
    const width = `${mask(this.lanes.active).length + 5}ch`;
    const color = new vscode.ThemeColor("charts.green");
    return Array.from({ length: document.lineCount }, (_, index) => {
      const line = ran.get(index);
      const runs = line && line.runs > 1 ? `\u00a0x${line.runs}` : "";
      const contentText = line ? mask(line.active, line.helpers) + runs : "\u00a0";
      const range = new vscode.Range(index, 0, index, 0);
      return { range, renderOptions: { before: { contentText, width, color } } };
    });
  }

  dispose(): void {
    this.masks.dispose();
  }
}
