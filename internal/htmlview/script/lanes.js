// Chooses the lanes of a view. Like lanes of different points lie next to each other.

import { bandLane, seriesLane } from "./bars.js";
import { count } from "./format.js";
import { psnLane, unpack } from "./packets.js";

/** @import { Connection, Lane, Point, Track } from "./types.js" */

/** @param {Point} point */
function at(point) {
  return point.name ? ` at ${point.name}` : "";
}

/** @param {Point[]} points */
function sharedLanes(points) {
  return [
    ...points.flatMap((point) => (point.steps ?? []).map((band) => bandLane(`Collective: ${band.label}`, point, band))),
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
    ...series("Throughput", "bytes"), ...sharedLanes(points), ...series("CE marks", "ce"), ...series("CNPs", "cnp"),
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
    ...each((track, point) => (track.account ? [bandLane(`Where the time went${at(point)}`, point, track.account)] : [])),
    ...each((track, point) => [seriesLane(`Rate${at(point)}`, point, track.series, "bytes")]),
    ...each((track, point) => [seriesLane(`CE marks${at(point)}`, point, track.series, "ce")]),
    ...each((track, point) => [seriesLane(`CNPs${at(point)}`, point, track.series, "cnp")]),
    ...sharedLanes(points),
  ];
}
