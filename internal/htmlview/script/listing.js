// Shows a long table or list a page at a time, and sorts and searches all of it.

import { addCopyButtons } from "./copy.js";
import { button, findAll, html } from "./dom.js";
import { count, quantity } from "./format.js";

const MORE_ROWS = 200;

export class Listing {
  status = html("span", {});
  more = button("Show more", () => this.show(this.shown + MORE_ROWS));
  all = button("Show all", () => this.show(Infinity));
  /** @type {((text: string) => boolean) | null} */
  matches = null;
  /** @type {HTMLElement[] | undefined} */
  loaded;

  /**
   * @param {HTMLElement} body holds the rows, or the opening ones if the rest follow inside noscript
   * @param {HTMLElement} frame is what the count of rows goes under
   */
  constructor(body, frame) {
    this.body = body;
    this.opening = frame.closest(".opening");
    this.firstRows = this.shown = body.childElementCount;
    this.total = this.matching = Number(this.opening?.getAttribute("data-rows") ?? this.firstRows);
    this.footer = html("p", { className: "rows faint" }, this.status, this.more, this.all);
    frame.after(this.footer);
    this.describe();
  }

  rows() {
    if (!this.loaded) {
      const whole = this.opening && new DOMParser().parseFromString(this.opening.nextElementSibling?.textContent ?? "", "text/html");
      if (whole) addCopyButtons(whole);
      this.loaded = /** @type {HTMLElement[]} */ (Array.from((whole?.querySelector("tbody, ul") ?? this.body).children));
    }
    return this.loaded;
  }

  /** @param {number} shown */
  show(shown) {
    const { matches } = this;
    const matching = this.rows().filter((row) => !matches || matches(searchedText(row)));
    const firstNew = this.footer.contains(document.activeElement) && matching[this.shown];
    [this.shown, this.matching] = [shown, matching.length];
    this.body.replaceChildren(...matching.slice(0, shown));
    this.describe();
    // The button may now be gone, and the keyboard must not lose its place.
    if (firstNew) findAll("a, summary", firstNew)[0]?.focus({ preventScroll: true });
  }

  describe() {
    const { matching, total } = this;
    const shown = Math.min(this.shown, matching);
    const found = this.matches ? `${count(matching)} of ${count(total)} match. ` : "";
    this.status.textContent = found + (shown < matching ? `Showing ${count(shown)} of ${count(matching)}.` : "");
    this.more.hidden = shown + MORE_ROWS >= matching;
    this.all.hidden = shown === matching;
    this.footer.hidden = shown === total;
  }

  /** @param {Listing["matches"]} matches */
  search(matches) {
    this.matches = matches;
    this.show(this.firstRows);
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
    const keyed = this.rows().map((row) => {
      const text = row.children[heading.cellIndex]?.textContent?.trim() ?? "";
      const value = quantity(text);
      return { row, text: text.replace(/0x[\da-f]+/g, (hex) => String(Number(hex))), value, unknown: figures ? Number.isNaN(value) : text === "-" };
    });
    keyed.sort((a, b) => Number(a.unknown) - Number(b.unknown) ||
      (descending ? -1 : 1) * (figures ? a.value - b.value || 0 : collator.compare(a.text, b.text)));
    this.loaded = keyed.map((key) => key.row);
    this.show(this.shown);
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
  for (const heading of listing.total > 1 ? frame.querySelectorAll("th") : []) {
    heading.replaceChildren(button(heading.textContent ?? "", () => listing.sortBy(heading)));
  }
  return listing;
}

export function makeListings() {
  return [...findAll(".cases").map((list) => new Listing(list, list)), ...findAll(".table").map(tableListing)];
}
