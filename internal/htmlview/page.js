// Adds sorting and filtering to the tables. The page is complete without it.
"use strict";

/** Tables with fewer rows than this get no filter box, unless they ask for one. */
const FILTER_FROM = 10;

/** @type {Map<string, number>} */
const UNITS = new Map(Object.entries({
  "": 1, "%": 1, ns: 1, us: 1e3, ms: 1e6, s: 1e9,
  B: 1, kB: 1e3, MB: 1e6, GB: 1e9, TB: 1e12, PB: 1e15,
  "b/s": 1, "kb/s": 1e3, "Mb/s": 1e6, "Gb/s": 1e9, "Tb/s": 1e12,
}));

const collator = new Intl.Collator("en", { numeric: true });

/**
 * Reads "1,204", "3.5 ms", "0x1f" or "12 Gb/s". A dash, which is an unknown value, ranks lowest.
 * @param {string} text
 * @returns {number} NaN if the text is no quantity
 */
function quantity(text) {
  if (text === "-" || text === "") return -Number.MAX_VALUE;
  if (/^0x[0-9a-f]+$/.test(text)) return Number(text);
  const parts = /^[<>]?([-+]?[\d,]+(?:\.\d+)?)(?![\d.,:]) ?(\S*)/.exec(text);
  return parts ? Number(parts[1].replaceAll(",", "")) * (UNITS.get(parts[2]) ?? NaN) : NaN;
}

/**
 * @param {HTMLTableElement} table
 * @param {HTMLTableCellElement} heading
 */
function sortBy(table, heading) {
  const was = heading.ariaSort;
  const descending = was ? was === "ascending" : heading.classList.contains("n");
  for (const cell of table.rows[0].cells) cell.ariaSort = null;
  heading.ariaSort = descending ? "descending" : "ascending";

  const keyed = Array.from(table.tBodies[0].rows, (row) => {
    const text = row.cells[heading.cellIndex]?.textContent ?? "";
    return { row, text, value: quantity(text) };
  });
  const numeric = keyed.every((key) => !Number.isNaN(key.value));
  keyed.sort((a, b) => (descending ? -1 : 1) * (numeric ? a.value - b.value : collator.compare(a.text, b.text)));
  table.tBodies[0].append(...keyed.map((key) => key.row));
}

/**
 * Puts a box above the table that keeps the rows holding every word typed.
 * @param {HTMLTableElement} table
 */
function addFilter(table) {
  const line = document.createElement("p");
  line.className = "filter faint";
  const box = line.appendChild(document.createElement("input"));
  const count = line.appendChild(document.createElement("output"));
  box.type = "search";
  box.placeholder = box.ariaLabel = "Filter rows";
  box.addEventListener("input", () => {
    const words = box.value.toLowerCase().split(/\s+/);
    const rows = Array.from(table.tBodies[0].rows);
    for (const row of rows) {
      const text = Array.from(row.cells, (cell) => cell.textContent).join(" ").toLowerCase();
      row.hidden = !words.every((word) => text.includes(word));
    }
    count.value = box.value ? `${rows.filter((row) => !row.hidden).length} of ${rows.length} rows match "${box.value}"` : "";
  });
  table.parentElement.before(line);
}

for (const table of document.querySelectorAll(".table table")) {
  const rows = table.tBodies[0].rows.length;
  if (rows < 2) continue;
  for (const heading of table.rows[0].cells) {
    const button = document.createElement("button");
    button.append(...heading.childNodes);
    button.addEventListener("click", () => sortBy(table, heading));
    heading.append(button);
  }
  if (rows >= FILTER_FROM || table.closest("#connections")) addFilter(table);
}
