// Writes numbers as the report's text does, and reads them back.

/** @import { Point } from "./types.js" */

const TIME_UNITS = ["ns", "us", "ms", "s"];
const RATE_UNITS = ["b/s", "kb/s", "Mb/s", "Gb/s", "Tb/s"];
const SIZE_UNITS = ["B", "kB", "MB", "GB", "TB", "PB"];

/** @param {number} n */
export function count(n) {
  return String(Math.round(n)).replace(/\B(?=(\d{3})+$)/g, ",");
}

/**
 * @param {number} value
 * @param {string[]} units
 * @param {number} step the finest difference to show
 */
function scaled(value, units, step = Math.abs(value) / 100) {
  const power = Math.min(Math.floor(Math.log10(Math.max(Math.abs(value), 1)) / 3), units.length - 1);
  const decimals = Math.min(Math.max(-Math.floor(Math.log10(step / 1000 ** power)), 0), 9);
  return `${Number((value / 1000 ** power).toFixed(decimals))} ${units[power]}`;
}

/**
 * @param {number} ns
 * @param {number} [step]
 */
export function duration(ns, step) {
  return ns === 0 ? "0" : scaled(ns, TIME_UNITS, step);
}

/** @param {number} bps */
export function rate(bps) {
  return scaled(bps, RATE_UNITS);
}

/**
 * Names a frame as Wireshark numbers it, with its file where the point has several.
 * @param {Point} point
 * @param {number} frame
 */
export function frameName({ files }, frame) {
  const name = `frame ${Math.floor(frame / files.length)}`;
  return files.length > 1 ? `${name} of ${files[frame % files.length]}` : name;
}

/**
 * Reads "1,204", "3.5 ms", "<0.01%" or "12 Gb/s".
 * @param {string} text
 * @returns {number} NaN if the text is no quantity
 */
export function quantity(text) {
  const parts = /^[<>]?([-+]?[\d,]+(?:\.\d+)?) ?(\S*)/.exec(text);
  if (!parts) return NaN;
  const power = Math.max(0, ...[TIME_UNITS, RATE_UNITS, SIZE_UNITS].map((units) => units.indexOf(parts[2])));
  return Number(parts[1].replaceAll(",", "")) * 1000 ** power;
}

/**
 * Returns about so many round values between two.
 * @param {number} low
 * @param {number} high
 * @param {number} wanted
 */
export function ticks(low, high, wanted) {
  const rough = Math.max((high - low) / wanted, 1);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((digit) => digit * power >= rough) ?? 10);
  const values = [];
  for (let value = Math.ceil(low / step) * step; value <= high; value += step) values.push(value);
  return { step, values };
}
