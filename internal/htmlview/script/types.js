// The shapes that package plots writes into the page. Times are nanoseconds on the one shared axis.
// A frame is its number times the point's count of files, plus its file's index; 0 is none.

/**
 * @typedef {object} Plots
 * @property {Point[]} points
 * @property {Connection[]} connections
 * @property {Record<string, View>} views by the IDs that links carry
 * @property {string} first the view to open with
 */

/**
 * @typedef {object} Point
 * @property {string} name
 * @property {string[]} files
 * @property {string} [clock] set if its clock is not tied to the first point's
 * @property {Series} series
 * @property {Band[]} [pauses]
 * @property {Band[]} [steps] one for each host of a collective
 */

/**
 * @typedef {object} Series counts over equal steps of time; one that is all zero is left out
 * @property {number} start
 * @property {number} step
 * @property {number} steps
 * @property {number[]} [frames] the first of each step
 * @property {number[]} [bytes]
 * @property {number[]} [ce]
 * @property {number[]} [cnp]
 * @property {number[]} [nak]
 * @property {number[]} [resends]
 * @property {number[]} [xoff]
 */

/**
 * @typedef {object} Band
 * @property {string} label
 * @property {number} [rank] orders the hosts of a collective
 * @property {string[]} states
 * @property {number[][]} cells each is a start, a length, a frame, and then a state's index and its time, in pairs
 */

/**
 * @typedef {object} Connection
 * @property {string} name
 * @property {[string, string]} hosts
 * @property {Track[]} tracks
 */

/**
 * @typedef {object} Track a connection as one point saw it
 * @property {number} point
 * @property {number} stride one packet in so many is kept, away from events
 * @property {string} packets see unpack
 * @property {Series} series
 * @property {Band} [account]
 */

/**
 * @typedef {object} View
 * @property {string} [title]
 * @property {number[]} [connections] the one to show first, and others to choose
 * @property {number[]} [points] all, if absent
 * @property {boolean} [whole] opens on the whole capture, not on a connection
 * @property {[number, number]} [focus]
 * @property {Key[]} [keys]
 */

/**
 * @typedef {object} Key a frame that proves something
 * @property {number} point
 * @property {number} frame
 * @property {number} time
 * @property {string} note
 * @property {number} connection the one that it is on, or -1
 */

/**
 * @typedef {object} Scale the time axis, as drawn
 * @property {number} from
 * @property {number} to
 * @property {number} left
 * @property {number} right
 * @property {(time: number) => number} x
 */

/**
 * @typedef {object} Lane one plot on the time axis, made of items that can be pointed at
 * @property {string} title
 * @property {number} height
 * @property {Point} point
 * @property {number[]} times of the items, ascending
 * @property {string[]} [legend] the states or kinds of packet in it
 * @property {(into: SVGElement, scale: Scale) => void} draw
 * @property {(item: number) => {frame: number, text: string}} describe
 * @property {(item: number) => number} [y] where the last drawing put an item; absent if items are stretches of time
 */

export {};
