// One job in the list.

import { jobPath, request, sampleSteps } from "../api.js";
import { fill, h, renderer } from "../dom.js";
import { duration, moment, plural, title } from "../format.js";
import { firstItem, watchedJob } from "../job/series.js";
import {
  badge,
  fileNames,
  isActive,
  jobLink,
  methodName,
  progressBar,
  timeLeft,
} from "../status.js";

const THUMBNAIL_SIDE = 400;
const PREVIEW_EVERY_MS = 2000;

export class Card {
  #thumbnail = h("div.thumbnail", { "aria-hidden": true }, "No image yet");
  #text = h("div.card-text");
  #showText = renderer(this.#text, cardText);
  #job;
  #signal;
  #inSight = false;
  #finishedItem;
  #pictured = { path: null, step: null, at: -Infinity };

  constructor({ id, files, created_at }, selection, signal) {
    this.#signal = signal;
    this.element = h(
      "li",
      {},
      h("a.card", { href: jobLink(id) }, this.#thumbnail, this.#text),
      h("label.tick", {}, selection.checkbox(id, `${fileNames(files)}, ${moment(created_at)}`)),
    );
    const observer = new IntersectionObserver((entries) => {
      this.#inSight = entries.at(-1).isIntersecting;
      this.#picture();
    });
    observer.observe(this.element);
    signal.addEventListener("abort", () => observer.disconnect());
  }

  update(job) {
    this.#job = job;
    this.#showText(job);
    this.#picture();
  }

  async #picture() {
    if (!this.#inSight) return;
    try {
      const path = await this.#newestPicture();
      if (!path || path === this.#pictured.path) return;
      this.#pictured.path = path;
      const png = await (await request(path, { signal: this.#signal })).blob();
      const canvas = await thumbnail(png);
      if (path === this.#pictured.path) fill(this.#thumbnail, canvas);
    } catch {
      this.#pictured.path = null; // The next update tries again; the list itself reports outages.
    }
  }

  async #newestPicture() {
    const { id, status, progress } = this.#job;
    if (status === "succeeded") return `${jobPath(id)}/result?format=png`;
    if (!isActive(this.#job)) return this.#finishedItemsPicture();
    const due = performance.now() - this.#pictured.at > PREVIEW_EVERY_MS;
    if (status !== "running" || !due || progress.step === this.#pictured.step) return null;
    Object.assign(this.#pictured, { step: progress.step, at: performance.now() });
    const watched = await watchedJob(this.#job, this.#signal);
    const step = watched && (await sampleSteps(watched.id, this.#signal)).at(-1);
    return step && `${jobPath(watched.id)}/samples/${step}?array=mean&format=png`;
  }

  /** A job that was stopped has no result, but the finished items of a series have theirs. */
  async #finishedItemsPicture() {
    this.#finishedItem ??= this.#job.items
      ? ((await firstItem(this.#job, "succeeded", this.#signal)) ?? false)
      : false;
    if (this.#finishedItem) return `${jobPath(this.#finishedItem.id)}/result?format=png`;
    this.#pictured.path = null;
    fill(this.#thumbnail, "No result");
  }
}

async function thumbnail(png) {
  const bitmap = await createImageBitmap(png);
  const scale = Math.min(1, THUMBNAIL_SIDE / Math.max(bitmap.width, bitmap.height));
  const [width, height] = [bitmap.width, bitmap.height].map((side) => Math.ceil(side * scale));
  const canvas = h("canvas", { width, height });
  const context = Object.assign(canvas.getContext("2d"), { imageSmoothingQuality: "high" });
  context.drawImage(bitmap, 0, 0, width, height);
  bitmap.close();
  return canvas;
}

function cardText({ task, files, items, status, progress, report, error, created_at }) {
  const time = status === "running" ? timeLeft(progress) : report && duration(report.seconds);
  const chip = ([name, value]) => h("span.chip", {}, `${name}=${value}`);
  return [
    status === "running" && progressBar(progress),
    h("div.row.spread", {}, badge(status), h("span.muted", {}, time)),
    h("strong", {}, title(task.instrument.kind), items && `, ${plural(items, "item")}`),
    h("p.source", {}, fileNames(files)),
    h("p.muted", {}, methodName(task.method), h("br"), moment(created_at)),
    error && h("p.reason", {}, error),
    h("div.row", {}, Object.entries(task.labels).map(chip)),
  ];
}
