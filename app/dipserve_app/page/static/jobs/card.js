// One job in the list.

import { jobPath, request, sampleSteps } from "../api.js";
import { fill, h, renderer } from "../dom.js";
import { duration, moment, plural, title } from "../format.js";
import { watchedJob } from "../job/series.js";
import { badge, fileNames, jobLink, methodName, progressBar, timeLeft } from "../status.js";

const THUMBNAIL_WIDTH = 400;
const PREVIEW_EVERY_MS = 2000;

export class Card {
  #thumbnail = h("div.thumbnail", { "aria-hidden": true });
  #text = h("div.card-text");
  #showText = renderer(this.#text, cardText);
  #job;
  #signal;
  #inSight = false;
  #pictured = { path: null, step: null, at: -Infinity };

  constructor(id, signal) {
    this.#signal = signal;
    this.element = h("li", {}, h("a.card", { href: jobLink(id) }, this.#thumbnail, this.#text));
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
    if (job.status === "failed" || job.status === "cancelled") fill(this.#thumbnail, "No image");
    else this.#picture();
  }

  async #picture() {
    if (!this.#inSight) return;
    try {
      const path = await this.#newestPicture();
      if (!path || path === this.#pictured.path) return;
      this.#pictured.path = path;
      const png = await (await request(path, { signal: this.#signal })).blob();
      const bitmap = await createImageBitmap(png, {
        resizeWidth: THUMBNAIL_WIDTH,
        resizeQuality: "high",
      });
      if (path !== this.#pictured.path) return;
      const canvas = h("canvas", { width: bitmap.width, height: bitmap.height });
      canvas.getContext("bitmaprenderer").transferFromImageBitmap(bitmap);
      fill(this.#thumbnail, canvas);
    } catch {
      this.#pictured.path = null; // The next update tries again; the list itself reports outages.
    }
  }

  async #newestPicture() {
    const { id, status, progress } = this.#job;
    if (status === "succeeded") return `${jobPath(id)}/result?format=png`;
    const due = performance.now() - this.#pictured.at > PREVIEW_EVERY_MS;
    if (status !== "running" || !due || progress.step === this.#pictured.step) return null;
    Object.assign(this.#pictured, { step: progress.step, at: performance.now() });
    const watched = await watchedJob(this.#job, this.#signal);
    const step = watched && (await sampleSteps(watched.id, this.#signal)).at(-1);
    return step && `${jobPath(watched.id)}/samples/${step}?array=mean&format=png`;
  }
}

function cardText({ task, files, items, status, progress, report, error, created_at }) {
  const outcome = [
    methodName(task.method),
    items && plural(items, "item"),
    report?.seconds != null && duration(report.seconds),
    status === "running" && timeLeft(progress),
  ];
  return [
    h("div.row.spread", {}, h("strong", {}, title(task.instrument.kind)), badge(status)),
    status === "running" && progressBar(progress),
    h("p.source", {}, fileNames(files)),
    h("p.muted", {}, outcome.filter(Boolean).join(" · "), h("br"), moment(created_at)),
    error && h("p.reason", {}, error),
    h(
      "div.row",
      {},
      Object.entries(task.labels).map(([name, value]) => h("span.chip", {}, `${name}=${value}`)),
    ),
  ];
}
