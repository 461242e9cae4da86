// Draws the lanes that are made of stretches of time: counts, rates and states.

import { svg } from "./dom.js";
import { count, duration, rate } from "./format.js";

/** @import { Band, Lane, Point, Scale, Series } from "./types.js" */

const BARS_HEIGHT = 40;
const BAND_HEIGHT = 18;
const LEAST_HEIGHT = 2;

/**
 * Outlines the part of a bar that is in view. It is never too thin to see.
 * @param {Scale} scale
 * @param {number} from
 * @param {number} to
 * @param {number} bottom
 * @param {number} height
 */
function bar(scale, from, to, bottom, height) {
  if (to < scale.from || from > scale.to) return "";
  const left = Math.max(scale.x(from), scale.left);
  const right = Math.max(Math.min(scale.x(to), scale.right), left + 1);
  return `M${left.toFixed(1)} ${bottom.toFixed(1)}v${-height.toFixed(1)}H${right.toFixed(1)}v${height.toFixed(1)}z`;
}

/**
 * A series that is all zero keeps its title, since "no CNPs" beside many marks is a finding in itself.
 * @param {string} title
 * @param {Point} point
 * @param {Series} series
 * @param {"bytes" | "ce" | "cnp" | "nak" | "resends" | "xoff"} field
 * @returns {Lane}
 */
export function seriesLane(title, point, series, field) {
  const values = series[field] ?? [];
  const times = values.map((_, i) => series.start + i * series.step);
  const label = field === "bytes" ? (/** @type {number} */ bytes) => rate((bytes * 8e9) / series.step) : count;
  const total = values.reduce((sum, value) => sum + value, 0);
  return {
    title: total === 0 ? `${title}: none seen` : field === "bytes" ? title : `${title}: ${count(total)}`,
    point, times, height: total === 0 ? 0 : BARS_HEIGHT,
    describe: (item) => ({ frame: series.frames?.[item] ?? 0, text: `${label(values[item])} in the next ${duration(series.step)}` }),
    draw(into, scale) {
      const peak = Math.max(0, ...values.filter((_, i) => times[i] + series.step >= scale.from && times[i] <= scale.to));
      if (peak === 0) return;
      const bars = values.map((value, i) => value === 0 ? "" :
        bar(scale, times[i], times[i] + series.step, BARS_HEIGHT, Math.max((BARS_HEIGHT * value) / peak, LEAST_HEIGHT)));
      into.append(svg("path", { class: `bars ${field}`, d: bars.join("") }), svg("text", { class: "end", x: scale.left - 5, y: 10 }, label(peak)));
    },
  };
}

/** @typedef {{from: number, length: number, parts: {state: string, time: number}[]}} Cell */

/**
 * Joins neighbours that are too narrow to draw, since the last one drawn would hide the rest.
 * @param {Cell[]} cells
 * @param {string[]} states
 * @param {number} narrowest in nanoseconds
 */
function joined(cells, states, narrowest) {
  /** @type {Cell[][]} */
  const runs = [];
  for (const cell of cells) {
    const run = runs.at(-1);
    if (run && cell.from + cell.length - run[0].from <= narrowest) run.push(cell);
    else runs.push([cell]);
  }
  return runs.map((run) => {
    const [first, last, all] = [run[0], run[run.length - 1], run.flatMap((cell) => cell.parts)];
    const parts = states.filter((state) => all.some((part) => part.state === state))
      .map((state) => ({ state, time: all.reduce((sum, part) => sum + (part.state === state ? part.time : 0), 0) }));
    return { from: first.from, length: last.from + last.length - first.from, parts };
  });
}

/**
 * A cell that covers several states stacks them by their shares of its time.
 * @param {string} title
 * @param {Point} point
 * @param {Band} band
 * @returns {Lane}
 */
export function bandLane(title, point, band) {
  const cells = band.cells.map(([from, length, frame, ...pairs]) => ({
    from, length, frame,
    parts: pairs.flatMap((state, i) => (i % 2 ? [] : [{ state: band.states[state], time: pairs[i + 1] }])),
  }));
  // The few states of a collective are all named, so that its lanes can share one legend.
  const legend = band.states.filter((state) => band.states.length <= 3 || cells.some((cell) => cell.parts.some((part) => part.state === state)));
  return {
    title, point, legend, height: BAND_HEIGHT, times: cells.map((cell) => cell.from),
    describe(item) {
      const { frame, length, parts } = cells[item];
      const text = parts.map((part) => (part.time ? `${part.state} for ${duration(part.time)}` : part.state)).join(", ");
      return { frame, text: parts[0].time === length ? text : `${text}, within ${duration(length)}` };
    },
    draw(into, scale) {
      const paths = new Map(legend.map((state) => [state, ""]));
      for (const { from, length, parts } of joined(cells, legend, (2 * (scale.to - scale.from)) / (scale.right - scale.left))) {
        let bottom = BAND_HEIGHT;
        for (const { state, time } of parts) {
          const share = time === 0 ? BAND_HEIGHT : BAND_HEIGHT * Math.min(time / length, 1);
          const height = parts.length === 1 ? Math.max(share, LEAST_HEIGHT) : share;
          paths.set(state, paths.get(state) + bar(scale, from, from + length, bottom, height));
          bottom -= height;
        }
      }
      for (const [state, d] of paths) into.append(svg("path", { class: `state-${state}`, d }));
    },
  };
}
