// Turns the page, which is complete without it, into an explorer.

import { addCopyButtons } from "./copy.js";
import { findAll } from "./dom.js";
import { makeListings } from "./listing.js";
import { addSearch } from "./search.js";
import { Viewer } from "./viewer.js";

addCopyButtons(document);
addSearch(findAll("nav")[0], makeListings());
addEventListener("beforeprint", () => findAll(".others").forEach((others) => others.toggleAttribute("open", true)));
for (const data of findAll("#plot-data")) new Viewer(findAll("#plots")[0], JSON.parse(data.textContent ?? ""));
