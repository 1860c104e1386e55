// A job's pictures, with the controls that choose among them.

import { jobPath, request } from "../api.js";
import { fill, h, segmented } from "../dom.js";
import { dimensions } from "../format.js";
import { here, recall, remember } from "../place.js";
import { poller } from "../poll.js";
import { CYCLIC, GREY, HEAT, paint } from "./paint.js";
import { Picture } from "./picture.js";
import { pixelText } from "./readout.js";
import { Stage } from "./stage.js";
import { WindowControl } from "./window.js";

const LAYERS = { image: "Result", compare: "Compare", baseline: "Baseline", std: "Uncertainty" };
const PARTS = { magnitude: "Magnitude", phase: "Phase" };
const PREVIEWS = { mean: "Estimate", image: "Sample" };
const PHASE_RANGES = { full: [-Math.PI, Math.PI], auto: [-Math.PI, Math.PI] };

export class Viewer {
  #place = here("picture");
  /** The choice of no step follows the newest picture. */
  #choice = recall(this.#place) ?? {
    layer: "image",
    part: "magnitude",
    array: "mean",
    item: 0,
    step: null,
  };
  #source = { results: [], steps: [] };
  #pictures = new Map();
  #restart;
  #shown;
  #onitem;
  #signal;
  #ui;

  /** `onitem` gets the index of a series' item when it comes on show, and the job that holds it. */
  constructor(onitem, signal) {
    this.#onitem = onitem;
    this.#signal = signal;
    const ui = (this.#ui = this.#buildControls());
    this.#restart = poller(ui.stage.message, signal);
    ui.timeline = h(
      "div.control-row",
      {},
      h("span.caption", {}, "Step"),
      ui.step,
      ui.stepName,
      ui.arrays,
    );
    ui.stack = h("div.control-row", {}, h("span.caption", {}, "Item"), ui.item, ui.itemName);
    ui.below = h("div.viewer-controls", { hidden: true }, ui.timeline, ui.stack, ui.window.element);
    ui.parts.hidden = true;
    this.element = h(
      "section.panel.viewer",
      { "aria-label": "Image" },
      h("div.toolbar", {}, ui.layers, ui.parts, ui.stage.controls),
      ui.stage.element,
      h("div.readout", {}, ui.size, ui.readout),
      ui.below,
    );
  }

  /**
   * `results` are the jobs that have one: the job itself, the finished items of a stopped series,
   * or none. The job `sampled` has samples at `steps`. `emptyMessage` stands in for a picture.
   */
  async update(source) {
    const { results, sampled, steps, emptyMessage } = source;
    if (sampled.id !== this.#source.sampled?.id) this.#pictures.clear(); // A series has moved on.
    if (!steps.includes(this.#choice.step)) this.#choice.step = null;
    this.#source = source;
    const [first, ...others] = this.#ui.layers.querySelectorAll("label");
    fill(first.lastChild, this.#finished ? LAYERS.image : "Preview");
    for (const label of others) label.firstChild.disabled = !this.#finished;
    this.#showTimeline();
    if (!results.length && !steps.length) {
      this.#clear();
      this.#ui.below.hidden = true;
      fill(this.#ui.stage.message, emptyMessage);
    } else if (this.#finished || this.#wanted().url !== this.#shown?.url) await this.#redraw();
  }

  get #finished() {
    return this.#source.results.length > 0;
  }

  /** The job whose result is wanted. */
  get #result() {
    const { results } = this.#source;
    return results[Math.min(this.#choice.item, results.length - 1)];
  }

  #buildControls() {
    const { layer, part, array } = this.#choice;
    const choose = (name) => (value) => {
      this.#choice[name] = value;
      remember(this.#place, this.#choice);
      this.#showTimeline();
      this.#redraw();
    };
    const slider = (name, onchange) =>
      h("input", {
        type: "range",
        value: 0,
        "aria-label": name,
        oninput: ({ target }) => onchange(target),
      });
    return {
      stage: new Stage((pixel) => this.#read(pixel), this.#signal),
      window: new WindowControl(() => this.#redraw()),
      layers: segmented("Layer", LAYERS, layer, choose("layer")),
      parts: segmented("Part", PARTS, part, choose("part")),
      arrays: segmented("Preview", PREVIEWS, array, choose("array")),
      step: slider("Step", ({ value, max }) =>
        choose("step")(value === max ? null : this.#source.steps[value]),
      ),
      item: slider("Item", ({ valueAsNumber }) => choose("item")(valueAsNumber)),
      stepName: h("span.position"),
      itemName: h("span.position"),
      size: h("span"),
      readout: h("span.pixel", { "aria-live": "polite" }),
    };
  }

  #resultUrl(array) {
    return `${jobPath(this.#result.id)}/result?format=npy&array=${array}`;
  }

  /** The picture to show, and its step if it is a sample. */
  #wanted() {
    const { layer, array } = this.#choice;
    const { sampled, steps } = this.#source;
    if (layer === "std" || layer === "baseline") return { url: this.#resultUrl(layer) };
    const step = this.#choice.step ?? (this.#finished ? null : steps.at(-1));
    if (step === null) return { url: this.#resultUrl("image") };
    return { url: `${jobPath(sampled.id)}/samples/${step}?format=npy&array=${array}`, step };
  }

  #load(url) {
    if (!this.#pictures.has(url)) {
      const loading = request(url, { signal: this.#signal })
        .then(async (response) => new Picture(await response.arrayBuffer()))
        .catch((error) => {
          this.#pictures.delete(url);
          throw error;
        });
      this.#pictures.set(url, loading);
    }
    return this.#pictures.get(url);
  }

  /** Draws what the controls name, and goes on trying through an outage. */
  #redraw() {
    if (!this.#finished && !this.#source.steps.length) return;
    return this.#restart((turn) => this.#draw(turn));
  }

  async #draw(turn) {
    const { layer } = this.#choice;
    const { url, step } = this.#wanted();
    this.element.ariaBusy = "true";
    try {
      const [picture, baseline, scale] = await Promise.all([
        this.#load(url),
        layer === "compare" && this.#load(this.#resultUrl("baseline")),
        // The result sets the window of the baseline and the samples too, for a fair comparison.
        this.#load(this.#finished && layer !== "std" ? this.#resultUrl("image") : url),
      ]);
      turn.throwIfAborted();
      const item = Math.min(this.#choice.item, picture.items - 1);
      this.#shown = { url, picture, baseline, item };
      this.#paint(scale.ranges.auto);
      this.#describe(step);
    } catch (error) {
      if (!turn.aborted) this.#clear();
      throw error;
    } finally {
      if (!turn.aborted) this.element.ariaBusy = null;
    }
  }

  #clear() {
    this.#shown = null;
    this.#ui.stage.clear();
    fill(this.#ui.size);
  }

  #paint(auto) {
    const { stage, window: control } = this.#ui;
    const { picture, baseline, item } = this.#shown;
    const { layer, part } = this.#choice;
    const phase = picture.complex && part === "phase";
    const colours = layer === "std" ? HEAT : phase ? CYCLIC : GREY;
    const quantity = layer === "std" ? "std" : phase ? "phase" : "value";
    const ends = [picture, baseline || picture].flatMap(({ ranges }) => ranges.full);
    const ranges = { auto, full: [Math.min(...ends), Math.max(...ends)] };
    const window = control.show(quantity, phase ? PHASE_RANGES : ranges, colours);
    paint(stage.canvas, picture, { item, phase, colours, window });
    if (baseline) paint(stage.overlay, baseline, { item, phase, colours, window });
    stage.comparing = Boolean(baseline);
    stage.place();
  }

  /** Says what is on show, and offers the controls that suit it. */
  #describe(step) {
    const ui = this.#ui;
    const { picture, item } = this.#shown;
    const { layer, array } = this.#choice;
    const { results, sampled } = this.#source;
    const job = this.#result ?? sampled;
    const index = job.items ? item : job.item;
    const count = Math.max(picture.items, results.length);
    const what = LAYERS[layer === "compare" ? "image" : layer];
    fill(
      ui.stage.tag,
      index !== null && `Item ${index} · `,
      step === undefined ? what : `${PREVIEWS[array]} at step ${step}`,
    );
    ui.below.hidden = false;
    ui.parts.hidden = !picture.complex;
    ui.stack.hidden = count === 1;
    ui.item.max = count - 1;
    ui.item.value = this.#choice.item;
    ui.item.ariaValueText = job.items
      ? `${item} of 0–${count - 1}`
      : `${index} (${count} finished)`;
    fill(ui.itemName, ui.item.ariaValueText);
    const kind = picture.complex ? "complex" : picture.channels === 3 ? "RGB" : "real";
    const meaning = layer === "std" ? "error bar of each pixel, in the result's units" : kind;
    fill(ui.size, `${dimensions([picture.height, picture.width])}, ${meaning}`);
    this.#onitem(index, job);
  }

  #showTimeline() {
    const { timeline, step: slider, stepName, arrays } = this.#ui;
    const { steps } = this.#source;
    timeline.hidden = !steps.length;
    if (timeline.hidden) return;
    const { step } = this.#wanted();
    timeline.inert = ["std", "baseline"].includes(this.#choice.layer);
    arrays.inert = step === undefined;
    slider.max = steps.length - (this.#finished ? 0 : 1);
    slider.value = this.#choice.step === null ? slider.max : steps.indexOf(this.#choice.step);
    const live = this.#choice.step === null && step !== undefined;
    slider.ariaValueText = step === undefined ? "Final" : `${step}${live ? ", newest" : ""}`;
    fill(stepName, slider.ariaValueText);
  }

  #read(pixel) {
    if (!pixel || !this.#shown) return void fill(this.#ui.readout);
    const { picture, baseline, item } = this.#shown;
    const beside = baseline ? ` (baseline ${pixelText(baseline, item, pixel)})` : "";
    fill(this.#ui.readout, `[${pixel.join(", ")}] ${pixelText(picture, item, pixel)}${beside}`);
  }
}
