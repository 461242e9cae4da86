// Chooses the lanes of a view. Like lanes of different points lie next to each other.

import { bandLane, seriesLane } from "./bars.js";
import { count } from "./format.js";
import { psnLane, tickLane, unpack } from "./packets.js";

/** @import { Band, Connection, Lane, Point, Track } from "./types.js" */

/** @param {Point} point */
function at(point) {
  return point.name ? ` at ${point.name}` : "";
}

/** @param {Point[]} points */
function sharedLanes(points) {
  const hosts = points.flatMap((point) => (point.steps ?? []).map((band) => ({ point, band }))).sort((a, b) => (a.band.rank ?? 0) - (b.band.rank ?? 0));
  return [
    ...hosts.map(({ point, band }) => bandLane(`Collective: ${band.label}`, point, band)),
    ...points.flatMap((point) => (point.pauses ?? []).map((band) => bandLane(`Pause from ${band.label}${at(point)}`, point, band))),
  ];
}

/**
 * @param {Point[]} points
 * @returns {Lane[]}
 */
export function captureLanes(points) {
  /**
   * @param {string} title
   * @param {Parameters<typeof seriesLane>[3]} field
   */
  const series = (title, field) => points.some((point) => point.series[field]) || points.length === 1
    ? points.map((point) => seriesLane(title + at(point), point, point.series, field)) : [];
  return [
    ...sharedLanes(points), ...series("Throughput", "bytes"), ...series("CE marks", "ce"), ...series("CNPs", "cnp"),
    ...series("NAKs", "nak"), ...series("Resends", "resends"),
    ...(points.some((point) => point.pauses) ? [] : series("Pause frames (XOFF)", "xoff")),
  ];
}

/**
 * @param {Connection} connection
 * @param {Track} track
 * @param {Point} point
 */
function psnLanes(connection, track, point) {
  const packets = unpack(track).filter((p) => p.kind !== "CNP");
  const thinned = track.stride > 1 ? ` (1 packet in ${count(track.stride)}, and all near events)` : "";
  return connection.hosts.flatMap((host, requester) => {
    const own = packets.filter((p) => p.requester === requester);
    return own.length ? [psnLane(`PSN of ${host}${at(point)}${thinned}`, point, own)] : [];
  });
}

/**
 * @param {Band} account
 * @param {Point} point
 */
function accountLane(account, point) {
  return bandLane(`Where the time went${at(point)}${account.label && ` (${account.label})`}`, point, account);
}

/**
 * Gives each mark or CNP a tick, if the track holds them all, and otherwise counts them.
 * @param {string} title
 * @param {Track} track
 * @param {Point} point
 * @param {"ce" | "cnp"} field
 */
function signalLane(title, track, point, field) {
  const held = unpack(track).filter((p) => (field === "cnp" ? p.kind === "CNP" : p.marked));
  const whole = held.length === track.series[field]?.reduce((sum, n) => sum + n);
  return whole ? tickLane(title + at(point), point, held, field) : seriesLane(title + at(point), point, track.series, field);
}

/**
 * @param {Connection} connection
 * @param {Point[]} all
 * @param {Point[]} points those to show
 * @returns {Lane[]}
 */
export function connectionLanes(connection, all, points) {
  const tracks = connection.tracks.filter((track) => points.includes(all[track.point]));
  const each = (/** @type {(track: Track, point: Point) => Lane[]} */ lanes) => tracks.flatMap((track) => lanes(track, all[track.point]));
  return [
    ...each((track, point) => psnLanes(connection, track, point)),
    ...each((track, point) => (track.account ? [accountLane(track.account, point)] : [])),
    ...each((track, point) => [seriesLane(`Rate${at(point)}`, point, track.series, "bytes")]),
    ...each((track, point) => [signalLane("CE marks", track, point, "ce")]),
    ...each((track, point) => [signalLane("CNPs", track, point, "cnp")]),
    ...sharedLanes(points),
  ];
}
