// Turns the page, which is complete without it, into an explorer.

import { addCopyButtons } from "./copy.js";
import { findAll } from "./dom.js";
import { makeListings } from "./listing.js";
import { addSearch } from "./search.js";
import { Viewer } from "./viewer.js";

addCopyButtons(document);
addSearch(findAll("nav")[0], makeListings());
// A graph that is wider than a phone opens on its fault.
for (const graph of findAll(".graph")) {
  const fault = findAll(".edge.broken", graph)[0]?.getBoundingClientRect();
  if (fault) graph.scrollLeft = (fault.left + fault.right - innerWidth) / 2;
}
addEventListener("beforeprint", () => findAll(".others").forEach((others) => others.toggleAttribute("open", true)));
for (const data of findAll("#plot-data")) new Viewer(findAll("#plots")[0], JSON.parse(data.textContent ?? ""));
