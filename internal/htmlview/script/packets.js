// Unpacks a track's packets, and draws them: as PSN against time, or as ticks.

import { svg } from "./dom.js";
import { count, ticks } from "./format.js";

/** @import { Lane, Point, Track } from "./types.js" */

/**
 * @typedef {object} Packet
 * @property {number} time
 * @property {number} psn runs on past a wrap
 * @property {number} frame
 * @property {string} kind
 * @property {number} requester which of the connection's hosts numbers it
 * @property {boolean} marked CE
 */

/** The kinds in the order of plots.Kind, each with its outline around a packet's place. Shapes differ as well as colours. */
export const MARKERS = new Map([
  ["data", "m-2-2h4v4h-4z"], ["READ", "m-4-4h8v8h-8z"], ["ACK", "m-4 0h8m-4-4v8"], ["late", "m0-6l6 6-6 6-6-6z"],
  ["resend", "m0-4l4 7h-8z"], ["NAK", "m-6-6l12 12m-12 0l12-12"], ["CNP", ""],
]);

const PSN_SPACE = 2 ** 24;
const PSN_HEIGHT = 190;
const TICKS_HEIGHT = 18;

/**
 * A packet is four numbers: the steps from the packet before in time, PSN and frame, and then its
 * kind, plus 8 if the second host is the requester, plus 16 if it is marked.
 * @param {Track} track
 */
export function unpack(track) {
  const numbers = track.packets ? track.packets.split(" ").map(Number) : [];
  const kinds = [...MARKERS.keys()];
  /** @type {Packet[]} */
  const packets = [];
  const psn = [0, 0];
  for (let i = 0, time = 0, frame = 0; i < numbers.length; i += 4) {
    const bits = numbers[i + 3];
    const requester = (bits >> 3) & 1;
    time += numbers[i];
    psn[requester] += numbers[i + 1];
    frame += numbers[i + 2];
    packets.push({ time, psn: psn[requester], frame, kind: kinds[bits & 7], requester, marked: bits >= 16 });
  }
  return packets.sort((a, b) => a.time - b.time);
}

/** @param {number} psn */
function wrapped(psn) {
  return ((psn % PSN_SPACE) + PSN_SPACE) % PSN_SPACE;
}

/**
 * @param {string} title
 * @param {Point} point
 * @param {Packet[]} packets of one PSN space
 * @returns {Lane}
 */
export function psnLane(title, point, packets) {
  let low = 0, high = 1;
  const y = (/** @type {number} */ psn) => Math.round((PSN_HEIGHT * (high - psn)) / (high - low));
  const legend = [...MARKERS.keys()].filter((kind) => packets.some((p) => p.kind === kind));
  return {
    title, point, legend, height: PSN_HEIGHT, times: packets.map((p) => p.time),
    y: (item) => y(packets[item].psn),
    describe(item) {
      const p = packets[item];
      return { frame: p.frame, text: `${p.kind}, PSN ${wrapped(p.psn)}${p.marked ? ", marked CE" : ""}` };
    },
    draw(into, scale) {
      const visible = packets.filter((p) => scale.from <= p.time && p.time <= scale.to);
      if (visible.length === 0) return;
      [low, high] = visible.reduce(([least, most], p) => [Math.min(least, p.psn), Math.max(most, p.psn)], [Infinity, -Infinity]);
      const pad = 1 + (high - low) / 25;
      [low, high] = [low - pad, high + pad];
      for (const psn of ticks(low, high, 6).values) {
        into.append(svg("path", { class: "grid", d: `M${scale.left} ${y(psn)}H${scale.right}` }),
          svg("text", { class: "end", x: scale.left - 5, y: y(psn) + 4 }, String(wrapped(psn))));
      }
      // Where they crowd, ACKs go beneath the data, which they would otherwise hide.
      for (const kind of ["ACK", ...legend.filter((other) => other !== "ACK")]) {
        const places = new Set(visible.filter((p) => p.kind === kind).map((p) => `M${Math.round(scale.x(p.time))} ${y(p.psn)}`));
        into.append(svg("path", { class: `packet ${kind}`, d: Array.from(places, (place) => place + MARKERS.get(kind)).join("") }));
      }
    },
  };
}

/**
 * @param {string} title
 * @param {Point} point
 * @param {Packet[]} packets
 * @param {"ce" | "cnp"} hue
 * @returns {Lane}
 */
export function tickLane(title, point, packets, hue) {
  return {
    title: `${title}: ${count(packets.length)}`, point, height: TICKS_HEIGHT, times: packets.map((p) => p.time),
    y: () => TICKS_HEIGHT / 2,
    describe: (item) => ({ frame: packets[item].frame, text: hue === "cnp" ? "CNP" : `PSN ${wrapped(packets[item].psn)}, marked CE` }),
    draw(into, scale) {
      const places = new Set(packets.filter((p) => scale.from <= p.time && p.time <= scale.to).map((p) => Math.round(scale.x(p.time))));
      into.append(svg("path", { class: `packet ${hue}`, d: Array.from(places, (x) => `M${x} 0v${TICKS_HEIGHT}`).join("") }));
    },
  };
}
