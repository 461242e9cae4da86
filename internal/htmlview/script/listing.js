// Shows a long table or list a page at a time, and sorts and searches all of it.

import { button, findAll, html } from "./dom.js";
import { count, quantity } from "./format.js";

/** The rows shown at first. page.css hides the rest until this script takes over. */
const FIRST_ROWS = 20;
const MORE_ROWS = 200;

export class Listing {
  shown = FIRST_ROWS;
  status = html("span", {});
  more = button("Show more", () => this.show(this.shown + MORE_ROWS));
  all = button("Show all", () => this.show(Infinity));
  /** @type {((text: string) => boolean) | null} */
  matches = null;

  /**
   * @param {HTMLElement} body holds the rows
   * @param {HTMLElement} frame is what the count of rows goes under
   */
  constructor(body, frame) {
    this.body = body;
    this.rows = /** @type {HTMLElement[]} */ (Array.from(body.children));
    this.matching = this.rows;
    this.footer = html("p", { className: "rows faint" }, this.status, this.more, this.all);
    frame.after(this.footer);
    this.describe();
  }

  /** @param {number} shown */
  show(shown) {
    const pressed = this.footer.contains(document.activeElement);
    const firstNew = this.matching[this.shown];
    this.shown = shown;
    this.body.classList.add("managed");
    this.body.replaceChildren(...this.matching.slice(0, shown));
    this.describe();
    // The button may now be gone, and the keyboard must not lose its place.
    if (pressed && firstNew) findAll("a, summary", firstNew)[0]?.focus({ preventScroll: true });
  }

  describe() {
    const [shown, matching, rows] = [Math.min(this.shown, this.matching.length), this.matching.length, this.rows.length];
    const found = this.matches ? `${count(matching)} of ${count(rows)} match. ` : "";
    this.status.textContent = found + (shown < matching ? `Showing ${count(shown)} of ${count(matching)}.` : "");
    this.more.hidden = shown + MORE_ROWS >= matching;
    this.all.hidden = shown === matching;
    this.footer.hidden = shown === rows;
  }

  /** @param {Listing["matches"]} matches */
  search(matches) {
    this.matches = matches;
    this.matching = matches ? this.rows.filter((row) => matches(searchedText(row))) : this.rows;
    this.show(FIRST_ROWS);
  }

  /**
   * The first click puts the worst first. What is unknown always comes last.
   * @param {HTMLTableCellElement} heading
   */
  sortBy(heading) {
    const figures = heading.classList.contains("n");
    const descending = heading.ariaSort ? heading.ariaSort === "ascending" : figures && !heading.classList.contains("low");
    for (const cell of findAll("th", heading.parentElement ?? heading)) cell.ariaSort = null;
    heading.ariaSort = descending ? "descending" : "ascending";

    const collator = new Intl.Collator("en", { numeric: true });
    const keyed = this.rows.map((row) => {
      const text = row.children[heading.cellIndex]?.textContent?.trim() ?? "";
      const value = quantity(text);
      return { row, text: text.replace(/0x[\da-f]+/g, (hex) => String(Number(hex))), value, unknown: figures ? Number.isNaN(value) : text === "-" };
    });
    keyed.sort((a, b) => Number(a.unknown) - Number(b.unknown) ||
      (descending ? -1 : 1) * (figures ? a.value - b.value || 0 : collator.compare(a.text, b.text)));
    this.rows = keyed.map((key) => key.row);
    this.search(this.matches);
  }
}

/**
 * Figures are left out, so that QP 282 does not find 282 resends.
 * @param {HTMLElement} row
 */
function searchedText(row) {
  return findAll("td:not(.n), summary, dd", row).map((cell) => cell.textContent).join(" ");
}

/** @param {HTMLElement} frame */
function tableListing(frame) {
  const listing = new Listing(findAll("tbody", frame)[0], frame);
  for (const heading of listing.rows.length > 1 ? frame.querySelectorAll("th") : []) {
    heading.replaceChildren(button(heading.textContent ?? "", () => listing.sortBy(heading)));
  }
  return listing;
}

export function makeListings() {
  return [...findAll(".cases").map((list) => new Listing(list, list)), ...findAll(".table").map(tableListing)];
}
