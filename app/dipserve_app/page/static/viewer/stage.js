// The frame in which a picture is zoomed and panned, with a second picture wiped over it.

import { fill, h } from "../dom.js";
import { Probe } from "./probe.js";

const MAX_SCREEN_PIXELS = 64; // For one pixel of the picture.
const ZOOM_STEP = 1.5;
const PAN_STEP = 40;
const ARROWS = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };

const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

export class Stage {
  canvas = h("canvas.front", { width: 0, height: 0, role: "img", "aria-label": "Reconstruction" });
  overlay = h("canvas", { role: "img", "aria-label": "Baseline" });
  message = h("p.stage-message");
  /** Says what the picture is. */
  tag = h("span.tag.right");
  #probe;
  #percent = h("output", { "aria-label": "Zoom", "aria-live": "off" });
  #wipe = h("div.wipe", { hidden: true });
  #zoom = 1; // Relative to the size that fits.
  #pan = [0, 0]; // The picture's centre from the frame's, in screen pixels.

  /** `onpixel` gets the [row, column] to read out, or null, also after each `place`. */
  constructor(onpixel, signal) {
    this.#buildWipe();
    const label =
      "Image. Plus and minus zoom, the arrows pan, 0 fits. Shift and the arrows read pixels.";
    this.element = h(
      "div.stage",
      { tabIndex: 0, role: "group", "aria-label": label },
      this.canvas,
      this.#wipe,
      this.tag,
      this.message,
    );
    this.#probe = new Probe(this.element, this.canvas, onpixel);
    this.message.before(this.#probe.marker);
    const button = (caption, name, onclick) =>
      h("button", { "aria-label": name, onclick }, caption);
    this.controls = h(
      "div.zoom",
      {},
      button("−", "Zoom out", () => this.#zoomBy(1 / ZOOM_STEP)),
      this.#percent,
      button("+", "Zoom in", () => this.#zoomBy(ZOOM_STEP)),
      button("Fit", "Fit", () => this.#zoomBy(0)),
    );
    this.#listen();
    const observer = new ResizeObserver(() => this.place());
    observer.observe(this.element);
    signal.addEventListener("abort", () => observer.disconnect());
  }

  set comparing(on) {
    this.#wipe.hidden = !on;
  }

  /** Takes the picture away, since it is not the one that the controls name. */
  clear() {
    this.canvas.width = 0;
    this.comparing = false;
    fill(this.tag);
    this.#probe.point(null);
  }

  /** Lays the canvases out; call it after painting them. */
  place() {
    const size = [this.canvas.width, this.canvas.height];
    const frame = [this.element.clientWidth, this.element.clientHeight];
    if (!size[0] || !frame[0]) return;
    const scale = this.#fit() * this.#zoom;
    this.#pan = this.#pan.map((offset, axis) => {
      const slack = Math.max(0, (size[axis] * scale - frame[axis]) / 2);
      return clamp(offset, -slack, slack);
    });
    const [x, y] = this.#pan.map((offset, axis) => offset + (frame[axis] - size[axis] * scale) / 2);
    for (const { style } of [this.canvas, this.overlay]) {
      style.transform = `translate(${x}px, ${y}px) scale(${scale})`;
      style.imageRendering = scale >= 1 ? "pixelated" : "auto";
    }
    this.element.classList.toggle("zoomed", this.#zoom > 1);
    this.#percent.value = `${Math.round(100 * scale)}%`;
    this.#probe.update();
  }

  #fit() {
    const { clientWidth, clientHeight } = this.element;
    return Math.min(clientWidth / this.canvas.width, clientHeight / this.canvas.height);
  }

  /** The point `about`, counted from the frame's centre, stays where it is. */
  #zoomBy(factor, about = [0, 0]) {
    const zoom = clamp(this.#zoom * factor, 1, MAX_SCREEN_PIXELS / this.#fit());
    this.#pan = this.#pan.map((at, axis) => about[axis] + ((at - about[axis]) * zoom) / this.#zoom);
    this.#zoom = zoom;
    this.place();
  }

  #panBy(...moved) {
    this.#pan = this.#pan.map((offset, axis) => offset + moved[axis]);
    this.place();
  }

  #buildWipe() {
    const oninput = ({ target }) => this.#wipe.style.setProperty("--split", `${target.value}%`);
    fill(
      this.#wipe,
      h("div.wiped", {}, this.overlay, h("span.tag", {}, "Baseline")),
      h("input", {
        type: "range",
        min: 0,
        max: 100,
        step: 0.5,
        value: 50,
        oninput,
        "aria-label": "Divider",
      }),
    );
  }

  #listen() {
    const stage = this.element;
    const fromCentre = (event) => {
      const { x, y, width, height } = stage.getBoundingClientRect();
      return [event.clientX - x - width / 2, event.clientY - y - height / 2];
    };
    let last;
    stage.onpointerdown = (event) => {
      if (event.target.matches("input")) return;
      stage.setPointerCapture(event.pointerId);
      last = event;
      this.#probe.point(event);
    };
    stage.onpointermove = (event) => {
      if (stage.hasPointerCapture(event.pointerId) && event.pointerId === last.pointerId) {
        this.#panBy(event.clientX - last.clientX, event.clientY - last.clientY);
        last = event;
      }
      this.#probe.point(event);
    };
    stage.onmouseleave = () => this.#probe.point(null);
    stage.ondblclick = (event) => this.#zoomBy(ZOOM_STEP ** 2, fromCentre(event));
    stage.onwheel = (event) => {
      // Until the image is clicked, the wheel scrolls the page. A touchpad's pinch sets ctrlKey.
      if (!event.ctrlKey && !stage.contains(document.activeElement)) return;
      event.preventDefault();
      this.#zoomBy(2 ** (-event.deltaY / 300), fromCentre(event));
    };
    stage.onkeydown = (event) => {
      if (event.ctrlKey || event.metaKey || event.altKey || !this.canvas.width) return;
      const factor = { "+": ZOOM_STEP, "=": ZOOM_STEP, "-": 1 / ZOOM_STEP, 0: 0 }[event.key];
      const arrow = event.target === stage && ARROWS[event.key]; // The divider has its own use.
      if (factor !== undefined) this.#zoomBy(factor);
      else if (arrow && event.shiftKey) this.#probe.move([-arrow[1], -arrow[0]]);
      else if (arrow) this.#panBy(...arrow.map((way) => way * PAN_STEP));
      else if (event.key === "Escape") this.#probe.point(null);
      else return;
      event.preventDefault();
    };
  }
}
