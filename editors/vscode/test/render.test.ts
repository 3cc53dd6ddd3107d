import assert from "node:assert/strict";
import { test } from "node:test";
import { lanesHtml, mask } from "../src/render";

test("a mask has lane 0 on the left, and two lanes to a cell in a wide wave", () => {
  assert.equal(mask([true, false, false, true]), "■··■");
  const wide = Array.from({ length: 64 }, (_, lane) => [0, 3, 4, 5].includes(lane));
  assert.equal(mask(wide).slice(0, 4), "▌▐█·");
});

test("names and values stay text", () => {
  const rows = [
    { name: "<img src=x>", values: ["</td><script>", "&"] },
    { name: "<b>", values: ['"', '"'] },
  ];
  const html = lanesHtml({ wave: 0, lane: 0, active: [true, false], files: [], rows });
  const tags = new Set([...html.matchAll(/<\/?(\w+)/g)].map((found) => found[1]));
  assert.deepEqual([...tags].sort(), ["p", "table", "tbody", "td", "th", "thead", "tr"]);
  assert.match(html, /&#60;img src=x&#62;/);
});
