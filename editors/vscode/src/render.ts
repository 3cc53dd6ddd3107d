// The answer to the adapter's `lanes` request, as text and as HTML.

export interface Lanes {
  wave: number;
  lane: number;
  active: boolean[];
  helpers?: boolean[];
  files: {
    source: { name: string; path?: string; sourceReference?: number };
    lines: { line: number; runs: number; active: boolean[]; helpers?: boolean[] }[];
  }[];
  rows: { name: string; values: string[] }[];
}

/** Lane 0 is on the left. A wave of more than 32 lanes has two to a cell. */
export function mask(active: boolean[], helpers: boolean[] = []): string {
  const perCell = active.length > 32 ? 2 : 1;
  let text = "";
  for (let lane = 0; lane < active.length; lane += perCell) {
    text += lane > 0 && lane % (8 * perCell) === 0 ? "\u00a0" : "";
    const [left, right] = [Number(active[lane]), Number(active[lane + 1] ?? false)];
    const glyph = perCell === 1 ? "·■"[left] : "·▌▐█"[left + 2 * right];
    text += glyph !== "·" && helpers[lane] && helpers[lane + perCell - 1] ? "□" : glyph;
  }
  return text;
}

export function asHtml(text: string): string {
  return text.replace(/[&<>"']/g, (sign) => `&#${sign.charCodeAt(0)};`);
}

/** A row for each lane, and a column for each scalar that varies. What all lanes share comes first. */
export function lanesHtml(lanes: Lanes): string {
  const varies = ({ values }: Lanes["rows"][number]): boolean => new Set(values).size > 1;
  const columns = lanes.rows.filter(varies);
  const shared = lanes.rows.filter((row) => !varies(row));
  const cells = (tag: string, texts: string[]): string =>
    texts.map((text) => `<${tag}>${asHtml(text)}</${tag}>`).join("");
  const rows = lanes.active.map((isActive, lane) => {
    const classes = `${isActive ? "on" : "off"}${lane === lanes.lane ? " selected" : ""}`;
    const values = columns.map((column) => column.values[lane] ?? "");
    const mark = mask([isActive], [lanes.helpers?.[lane] ?? false]);
    return `<tr class="${classes}"><th>${lane} ${mark}</th>${cells("td", values)}</tr>`;
  });
  const head = cells("th", ["lane", ...columns.map((column) => column.name)]);
  const once = shared.map((row) => `, ${row.name} = ${row.values[0]}`).join("");
  return `<p>${asHtml(`Wave ${lanes.wave}${once}`)}</p>
    <table><thead><tr>${head}</tr></thead><tbody>${rows.join("")}</tbody></table>`;
}

/** A whole page, in which nothing runs and nothing but its style sheet loads. */
export function page(body: string, style?: { source: string; uri: string }): string {
  const policy = `default-src 'none'${style ? `; style-src ${style.source}` : ""}`;
  const link = style ? `<link rel="stylesheet" href="${asHtml(style.uri)}">` : "";
  return `<!DOCTYPE html><html lang="en"><head>
    <meta http-equiv="Content-Security-Policy" content="${asHtml(policy)}">${link}
    </head><body>${body}</body></html>`;
}
