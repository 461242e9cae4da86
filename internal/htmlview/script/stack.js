// Lays lanes out on one time axis, and marks key frames and the cursor in them.

import { html, svg } from "./dom.js";
import { duration, frameName, ticks } from "./format.js";
import { MARKERS } from "./packets.js";

/** @import { Key, Lane, Point, Scale } from "./types.js" */

const LEFT_MARGIN = 68;
const RIGHT_MARGIN = 10;
const AXIS_HEIGHT = 22;
const TICK_WIDTH = 110;
const BADGE_RADIUS = 8;

/** @param {string} name a kind of packet, or a state */
function legendEntry(name) {
  const marker = MARKERS.get(name);
  const sample = svg("path", marker ? { class: `packet ${name}`, d: `M7 7${marker}` } : { class: `state-${name}`, d: "M1 1h12v12H1z" });
  return html("span", { className: "entry" }, svg("svg", { viewBox: "0 0 14 14" }, sample), name);
}

export class Stack {
  axis = svg("svg", { class: "axis" });
  element = html("div", { className: "lanes", tabIndex: 0, role: "application", ariaLabel: "Plots. Arrow keys move the cursor; plus and minus zoom." });
  /** @type {{lane: Lane, plot: SVGSVGElement, overlay: SVGGElement}[]} */
  rows = [];
  /** @type {{key: Key, label: string, home: Lane | undefined, item: number}[]} in order of time */
  keys = [];
  /** @type {Scale} */
  scale = { from: 0, to: 1, left: 0, right: 1, x: (time) => time };

  /**
   * @param {Lane[]} lanes
   * @param {Key[]} keys
   * @param {Point[]} points
   */
  fill(lanes, keys, points) {
    this.keys = keys.map((key, i) => {
      const own = lanes.filter((lane) => lane.point === points[key.point] && lane.height > 0);
      const itemIn = (/** @type {Lane} */ lane) => lane.times.findIndex((time, item) => time === key.time && lane.describe(item).frame === key.frame);
      const home = own.find((lane) => itemIn(lane) >= 0) ?? own.find((lane) => !lane.legend);
      return { key, label: String(i + 1), home, item: home ? itemIn(home) : -1 };
    }).sort((a, b) => a.key.time - b.key.time);
    this.rows = [];
    let legend = "";
    this.element.replaceChildren(...lanes.map((lane) => {
      const repeated = legend === (legend = String(lane.legend));
      const row = { lane, plot: svg("svg", {}), overlay: svg("g", {}) };
      if (lane.height > 0) this.rows.push(row);
      return html("figure", { className: lane.height > 0 ? "lane" : "lane empty" },
        html("figcaption", {}, html("b", {}, lane.title), ...(repeated ? [] : (lane.legend ?? []).map(legendEntry))), lane.height > 0 ? row.plot : "");
    }));
  }

  /**
   * @param {number} from
   * @param {number} to
   */
  draw(from, to) {
    const width = Math.max(this.element.clientWidth, 2 * TICK_WIDTH);
    const [left, right] = [LEFT_MARGIN, width - RIGHT_MARGIN];
    const x = (/** @type {number} */ time) => left + ((right - left) * (time - from)) / (to - from);
    this.scale = { from, to, left, right, x };

    const { step, values } = ticks(from, to, Math.max((right - left) / TICK_WIDTH, 3));
    this.axis.setAttribute("viewBox", `0 0 ${width} ${AXIS_HEIGHT}`);
    this.axis.replaceChildren(svg("path", { d: `M${left} ${AXIS_HEIGHT - 1}H${right}${values.map((time) => `M${x(time)} ${AXIS_HEIGHT}v-6`).join("")}` }),
      ...values.map((time) => svg("text", { class: x(time) > right - 25 ? "end" : "middle", x: x(time), y: 12 }, duration(time, step))));

    for (const { lane, plot, overlay } of this.rows) {
      plot.setAttribute("viewBox", `0 0 ${width} ${lane.height}`);
      plot.replaceChildren(svg("rect", { class: "ground", x: left, width: right - left, height: lane.height }),
        svg("path", { class: "grid", d: values.map((time) => `M${x(time)} 0v${lane.height}`).join("") }));
      lane.draw(plot, this.scale);
      plot.append(...this.badges(lane), overlay);
      overlay.replaceChildren();
    }
  }

  /**
   * Numbers the key frames that a lane holds. One that no lane holds goes to its point's first series.
   * @param {Lane} lane
   */
  badges(lane) {
    const { from, to, left, x } = this.scale;
    let badgeX = left - BADGE_RADIUS;
    return this.keys.flatMap(({ key, label, home, item }) => {
      if (home !== lane || key.time < from || key.time > to) return [];
      const y = BADGE_RADIUS + 1;
      badgeX = Math.max(x(key.time), badgeX + 2 * BADGE_RADIUS + 2);
      return [
        svg("path", { class: "leader", d: `M${badgeX} ${y}L${x(key.time)} ${lane.y && item >= 0 ? lane.y(item) : lane.height}` }),
        svg("circle", { class: "badge", cx: badgeX, cy: y, r: BADGE_RADIUS }), svg("text", { class: "middle strong", x: badgeX, y: y + 4 }, label),
      ];
    });
  }

  /**
   * Shades a stretch of every lane; one of no length is the cursor's line.
   * @param {number} from
   * @param {number} to
   */
  shade(from, to) {
    const [a, b] = [from, to].map((time) => this.scale.x(Math.min(Math.max(time, this.scale.from), this.scale.to)));
    for (const { lane, overlay } of this.rows) overlay.replaceChildren(svg("path", { class: "cursor", d: `M${a} 0v${lane.height}H${b}V0z` }));
  }

  /**
   * Puts the cursor on an item, and returns what it is.
   * @param {number} row
   * @param {number} item
   */
  point(row, item) {
    const { lane, overlay } = this.rows[row];
    const { frame, text } = lane.describe(item);
    const time = lane.times[item];
    const x = Math.max(this.scale.x(time), this.scale.left);
    const y = lane.y?.(item) ?? lane.height / 2;
    const name = frame ? `${lane.y ? "" : "from "}${frameName(lane.point, frame)}` : "";
    const flip = x > (this.scale.left + this.scale.right) / 2;
    this.shade(time, time);
    // PSNs climb to the right, so a label hides least below on the right, or above on the left.
    overlay.append(svg("circle", { class: "cursor", cx: x, cy: y, r: 7 }),
      svg("text", { class: `strong halo ${flip ? "end" : ""}`, x: x + (flip ? -12 : 12), y: y + (lane.height > 100 ? (flip ? -12 : 22) : 4) }, name));
    return `${duration(time, Math.max((this.scale.to - this.scale.from) / 1000, 1))}${name && `, ${name}`}: ${text}`;
  }
}
