// Gives filters and commands a copy button.

import { button, findAll } from "./dom.js";

/** @param {HTMLElement} source */
function addCopyButton(source) {
  const copier = button("Copy", async () => {
    getSelection()?.selectAllChildren(source);
    try {
      await navigator.clipboard.writeText((source.textContent ?? "").replace(/^ +/gm, ""));
      copier.textContent = "Copied";
    } catch {
      copier.textContent = "Selected: press Ctrl-C"; // a page served over plain HTTP has no clipboard
    }
  });
  copier.className = "copier";
  copier.onblur = () => (copier.textContent = "Copy");
  source.after(copier);
}

/** @param {ParentNode} within */
export function addCopyButtons(within) {
  findAll(".copy", within).forEach(addCopyButton);
}
