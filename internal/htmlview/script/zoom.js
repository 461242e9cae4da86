// Moves the time axis and the cursor, by pointer and by keyboard.

/** @import { Stack } from "./stack.js" */
/** @import { Lane } from "./types.js" */

const NARROWEST_NS = 20;
/** A shorter drag, in pixels, is a click. */
const LEAST_DRAG = 6;

/**
 * Returns the last item at or before a time, or else the first.
 * @param {Lane} lane
 * @param {number} time
 */
function itemAt(lane, time) {
  return Math.max(lane.times.findLastIndex((start) => start <= time), 0);
}

export class Zoom {
  /** @type {[number, number]} */
  whole = [0, 1];
  cursor = { row: 0, item: -1 };
  /** @type {{x: number, time: number} | null} */
  drag = null;

  /**
   * @param {Stack} stack
   * @param {HTMLElement} readout says what is under the cursor
   */
  constructor(stack, readout) {
    this.stack = stack;
    this.readout = readout;
    const { element } = stack;
    element.onpointerdown = (event) => {
      this.drag = event.button === 0 ? { x: event.clientX, time: this.timeAt(event) } : null;
      this.hover(event);
    };
    element.onpointermove = (event) => (this.drag && event.buttons ? stack.shade(this.drag.time, this.timeAt(event)) : this.hover(event));
    // A drag may end outside the lanes.
    addEventListener("pointerup", (event) => this.drop(event));
    element.onpointercancel = () => (this.drag = null);
    element.ondblclick = () => this.show(...this.whole);
    element.onkeydown = (event) => this.press(event);
    element.addEventListener("wheel", (event) => {
      if (!event.ctrlKey && !event.metaKey) return; // the wheel alone scrolls the page
      event.preventDefault();
      this.scaleBy(event.deltaY < 0 ? 0.8 : 1.25, this.timeAt(event));
    }, { passive: false });
  }

  /**
   * @param {number} from
   * @param {number} to
   */
  show(from, to) {
    const [start, end] = this.whole;
    const span = Math.max(Math.min(to - from, end - start), NARROWEST_NS);
    const left = Math.max(Math.min(from, end - span), start);
    this.stack.draw(left, left + span);
  }

  /**
   * @param {number} factor of the time in view
   * @param {number} [about] the time that stays in place: the cursor's if it is in view, or else the middle
   */
  scaleBy(factor, about = this.centre()) {
    const { from, to } = this.stack.scale;
    this.show(about - (about - from) * factor, about + (to - about) * factor);
  }

  centre() {
    const { from, to } = this.stack.scale;
    const time = this.stack.rows[this.cursor.row]?.lane.times[this.cursor.item];
    return from <= time && time <= to ? time : (from + to) / 2;
  }

  /** @param {number} share of the time in view */
  panBy(share) {
    const { from, to } = this.stack.scale;
    this.show(from + (to - from) * share, to + (to - from) * share);
  }

  /** @param {MouseEvent} event */
  timeAt(event) {
    const { from, to, left, right } = this.stack.scale;
    const x = event.clientX - this.stack.element.getBoundingClientRect().left;
    return from + (to - from) * Math.min(Math.max((x - left) / (right - left), 0), 1);
  }

  /** @param {PointerEvent} event */
  drop(event) {
    if (this.drag && Math.abs(event.clientX - this.drag.x) >= LEAST_DRAG) {
      const times = [this.drag.time, this.timeAt(event)];
      this.show(Math.min(...times), Math.max(...times));
    }
    this.drag = null;
  }

  /** @param {PointerEvent} event */
  hover(event) {
    const { rows, scale } = this.stack;
    const row = rows.findIndex(({ plot }) => plot.contains(/** @type {Node} */ (event.target)));
    if (row < 0) return;
    const { lane, plot } = rows[row];
    const box = plot.getBoundingClientRect();
    let item = itemAt(lane, this.timeAt(event));
    if (lane.y) {
      let nearest = Infinity;
      for (const [i, time] of lane.times.entries()) {
        const distance = Math.hypot(box.left + scale.x(time) - event.clientX, box.top + lane.y(i) - event.clientY);
        if (distance < nearest && scale.from <= time && time <= scale.to) [item, nearest] = [i, distance];
      }
      if (nearest === Infinity) return;
    }
    this.pointAt(row, item);
  }

  /**
   * @param {number} row
   * @param {number} item
   */
  pointAt(row, item) {
    this.cursor = { row, item };
    this.readout.textContent = this.stack.point(row, item);
  }

  /**
   * Moves the cursor by lanes and by items, and keeps it in view.
   * @param {number} lanes
   * @param {number} items
   */
  step(lanes, items) {
    const { rows, scale } = this.stack;
    if (rows.length === 0) return;
    const row = Math.min(Math.max(this.cursor.row + lanes, 0), rows.length - 1);
    const { lane, plot } = rows[row];
    const onward = lanes === 0 && lane.times[this.cursor.item] === this.centre();
    const item = Math.min(Math.max(onward ? this.cursor.item + items : itemAt(lane, this.centre()), 0), lane.times.length - 1);
    const [time, half] = [lane.times[item], (scale.to - scale.from) / 2];
    if (time < scale.from || time > scale.to) this.show(time - half, time + half);
    plot.scrollIntoView({ block: "nearest" });
    this.pointAt(row, item);
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    /** @type {Record<string, () => void>} */
    const actions = {
      "+": () => this.scaleBy(0.5), "=": () => this.scaleBy(0.5), "-": () => this.scaleBy(2), "0": () => this.show(...this.whole),
      ArrowLeft: () => (event.shiftKey ? this.panBy(-0.25) : this.step(0, -1)), ArrowUp: () => this.step(-1, 0),
      ArrowRight: () => (event.shiftKey ? this.panBy(0.25) : this.step(0, 1)), ArrowDown: () => this.step(1, 0),
    };
    if (event.key in actions && !event.ctrlKey && !event.metaKey && !event.altKey) {
      event.preventDefault();
      actions[event.key]();
    }
  }
}
