// Shows the plots that a link asks for. The view is in the address, so Back returns to the link.

import { button, html } from "./dom.js";
import { frameName } from "./format.js";
import { captureLanes, connectionLanes } from "./lanes.js";
import { Stack } from "./stack.js";
import { Zoom } from "./zoom.js";

/** @import { Key, Plots, View } from "./types.js" */

const VIEW_PREFIX = "#plots/";
const WHOLE_CAPTURE = -1;
const HELP = "Point at a plot for its frame number, and drag to zoom. Keys: arrows move the cursor, Shift+arrows pan, + and - zoom, 0 shows all.";
const NOT_HELD = "This page holds no packets of that connection. To plot it, run the command again with --qp or --host.";

export class Viewer {
  stack = new Stack();
  readout = html("output", { className: "readout" });
  zoom = new Zoom(this.stack, this.readout);
  title = html("h3", {});
  picker = html("select", { ariaLabel: "What to plot", onchange: () => this.plot(Number(this.picker.value)) });
  back = button("Back", () => history.back());
  notes = html("ol", { className: "keys" });
  clocks = html("p", { className: "faint" });
  /** @type {View} */
  view = {};
  /** @type {HTMLElement | null} the link that led here */
  origin = null;

  /**
   * @param {HTMLElement} section
   * @param {Plots} plots
   */
  constructor(section, plots) {
    this.section = section;
    this.plots = plots;
    const { zoom, stack } = this;
    const controls = html("p", { className: "controls" }, this.picker, button("Zoom in", () => zoom.scaleBy(0.5)), button("Zoom out", () => zoom.scaleBy(2)),
      button("Earlier", () => zoom.panBy(-0.5)), button("Later", () => zoom.panBy(0.5)), button("All", () => zoom.show(...zoom.whole)), this.back);
    section.append(this.title, this.notes, controls, html("div", { className: "stack" }, html("div", { className: "head" }, this.readout, stack.axis), stack.element),
      this.clocks, html("p", { className: "faint help" }, HELP));

    addEventListener("click", (event) => {
      const link = /** @type {Element} */ (event.target).closest("[data-plot]");
      if (!link) return;
      event.preventDefault();
      this.origin = /** @type {HTMLElement} */ (link);
      const hash = VIEW_PREFIX + link.getAttribute("data-plot");
      if (location.hash === hash) this.follow();
      else location.hash = hash;
    });
    addEventListener("hashchange", () => this.follow());
    addEventListener("resize", () => stack.draw(stack.scale.from, stack.scale.to));
    if (location.hash.startsWith(VIEW_PREFIX)) this.follow();
    else this.open(plots.first);
  }

  follow() {
    if (location.hash.startsWith(VIEW_PREFIX)) {
      this.open(location.hash.slice(VIEW_PREFIX.length));
      this.section.scrollIntoView();
      this.stack.element.focus({ preventScroll: true });
    } else if (document.activeElement === this.back || document.activeElement === this.stack.element) {
      this.origin?.focus();
    }
  }

  /** @param {string} id */
  open(id) {
    const { views, connections } = this.plots;
    const view = Object.hasOwn(views, id) ? views[id] : { title: NOT_HELD };
    const choices = (view.connections ?? []).filter((i) => i < connections.length);
    const chosen = view.whole || choices.length === 0 ? WHOLE_CAPTURE : choices[0];
    this.view = view;
    this.back.hidden = !this.origin;
    this.title.textContent = view.title ?? connections[chosen]?.name ?? NOT_HELD;
    this.picker.replaceChildren(new Option("The whole capture", String(WHOLE_CAPTURE)), ...choices.map((i) => new Option(connections[i].name, String(i))));
    this.notes.replaceChildren(...(view.keys ?? []).map((key) => this.note(key)));
    this.plot(chosen, view.focus);
  }

  /** @param {Key} key */
  note(key) {
    const point = this.plots.points[key.point];
    return html("li", {}, button(`${frameName(point, key.frame)}${point.name && ` at ${point.name}`}`, () => {
      const { from, to } = this.stack.scale;
      const shown = Number(this.picker.value);
      if (shown !== WHOLE_CAPTURE && shown !== key.connection && key.connection in this.plots.connections) this.plot(key.connection);
      const half = (to - from) / (from <= key.time && key.time <= to ? 8 : 2);
      this.zoom.show(key.time - half, key.time + half);
    }), ` ${key.note}`);
  }

  /**
   * @param {number} chosen a connection, or the whole capture
   * @param {[number, number]} [focus]
   */
  plot(chosen, focus) {
    this.picker.value = String(chosen);
    const all = this.plots.points;
    const points = this.view.points?.map((i) => all[i]) ?? all;
    const connection = this.plots.connections[chosen];
    const series = connection ? connection.tracks.map((track) => track.series) : points.map((point) => point.series);
    const [from, to] = [Math.min(...series.map((s) => s.start)), Math.max(...series.map((s) => s.start + s.step * s.steps))];
    const margin = (to - from) / 100;
    this.stack.fill(connection ? connectionLanes(connection, all, points) : captureLanes(points), this.view.keys ?? [], all);
    this.clocks.textContent = points.map((point) => point.clock ?? "").join(" ");
    this.readout.textContent = "Time since the first frame";
    this.zoom.cursor = { row: 0, item: -1 };
    this.zoom.whole = [from - margin, to + margin];
    this.zoom.show(...(focus ?? this.zoom.whole));
  }
}
