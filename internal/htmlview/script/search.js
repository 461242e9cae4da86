// The one search box, which narrows every table and every list of findings.

import { findAll, html } from "./dom.js";
import { count } from "./format.js";
import { matcher } from "./match.js";

/** @import { Listing } from "./listing.js" */

/**
 * Links to each section that has matches.
 * @param {Listing[]} listings
 * @param {(text: string) => boolean} matches
 */
function resultLinks(listings, matches) {
  const links = findAll("main > section").flatMap((section) => {
    const cards = findAll("article > h3", section).filter((summary) => matches(summary.textContent ?? "")).length;
    const found = listings.reduce((sum, listing) => sum + (section.contains(listing.body) ? listing.matching : 0), cards);
    return found ? [html("a", { href: `#${section.id}` }, `${section.ariaLabel}: ${count(found)}`)] : [];
  });
  return links.length ? links : ["Nothing on this page matches."];
}

/**
 * @param {HTMLElement} nav
 * @param {Listing[]} listings
 */
export function addSearch(nav, listings) {
  const box = html("input", { type: "search", id: "search", placeholder: "Host, QP or word", ariaLabel: "Search the report", spellcheck: false });
  const results = html("output", { id: "results" });
  box.oninput = () => {
    const matches = box.value.trim() ? matcher(box.value) : null;
    for (const listing of listings) {
      listing.search(matches);
      const others = listing.body.closest("details");
      if (others) others.open = matches !== null && listing.matching > 0;
    }
    nav.classList.toggle("searching", matches !== null);
    results.replaceChildren(...(matches ? resultLinks(listings, matches) : []));
  };
  addEventListener("keydown", (event) => {
    if (event.key === "/" && event.target !== box && !event.ctrlKey && !event.metaKey) {
      event.preventDefault();
      box.focus();
    }
  });
  nav.prepend(box);
  nav.append(results);
}
