// The list of jobs, newest first, with its filters in the address.

import { get } from "../api.js";
import { actionButton, alertBox, fill, h, renderer, segmented } from "../dom.js";
import { title } from "../format.js";
import { TaskSchema } from "../new/schema.js";
import { poll } from "../poll.js";
import { sampleButtons } from "../samples.js";
import { STATUSES } from "../status.js";
import { Card } from "./card.js";
import { fleetContent } from "./fleet.js";

const PAGE_SIZE = 24;
const REFRESH_MS = 1000;

export async function jobsView(query, signal) {
  const { instruments } = await TaskSchema.load(signal);
  const alert = alertBox();
  const fleet = h("section.panel.fleet", { "aria-label": "Workers and queue" });
  const showFleet = renderer(fleet, fleetContent);
  const list = h("ul.cards", { "aria-label": "Jobs" });
  const cards = new Map();
  const noMatch = h("section.panel.empty.muted", { hidden: true }, "No job matches these filters.");
  const welcome = h(
    "section.panel.empty",
    { hidden: true },
    h("h2", {}, "No jobs yet"),
    h("p.muted", {}, "Start one from your own files, or run a simulated sample of an instrument."),
    sampleButtons(instruments, signal),
  );
  let pages = 1;
  const more = actionButton("button.more", "Show more", alert, () => refresh(++pages));
  more.hidden = true;

  let refreshes = 0;
  async function refresh() {
    const turn = ++refreshes;
    const [{ jobs, hasMore }, workers] = await Promise.all([
      newestJobs(query, pages, signal),
      get("v1/workers", signal),
    ]);
    if (turn !== refreshes) return;
    showFleet(workers);
    const elements = jobs.map((job) => {
      if (!cards.has(job.id)) cards.set(job.id, new Card(job.id, signal));
      cards.get(job.id).update(job);
      return cards.get(job.id).element;
    });
    arrange(list, elements);
    more.hidden = !hasMore;
    const filtered = query.has("status") || query.has("label");
    noMatch.hidden = jobs.length > 0 || !filtered;
    welcome.hidden = jobs.length > 0 || filtered;
  }

  function filterBy(name, value) {
    if (value) query.set(name, value);
    else query.delete(name);
    history.replaceState(null, "", `#/?${query}`);
    pages = 1;
    refresh().catch((error) => fill(alert, error.message));
  }

  poll(() => refresh().then(() => REFRESH_MS), alert, signal);
  return [
    h("div.heading", {}, h("h1", {}, "Jobs"), h("a.button.primary", { href: "#/new" }, "New job")),
    alert,
    fleet,
    filters(query, filterBy),
    noMatch,
    welcome,
    list,
    more,
  ];
}

function filters(query, filterBy) {
  const statuses = {
    "": "All",
    ...Object.fromEntries(STATUSES.map((status) => [status, title(status)])),
  };
  const label = h("input", {
    type: "search",
    value: query.get("label") ?? "",
    placeholder: "Label, as name=value",
    pattern: ".+=.*",
    title: "A label's name and value, such as sample=A7",
    "aria-label": "Label",
    onchange: () => label.reportValidity() && filterBy("label", label.value),
    oninput: () => label.value || filterBy("label", ""),
  });
  const status = segmented("Status", statuses, query.get("status") ?? "", (value) =>
    filterBy("status", value),
  );
  return h("div.row.filters", { role: "search" }, status, label);
}

async function newestJobs(query, pages, signal) {
  const search = new URLSearchParams(
    [...query].filter(([name]) => name === "status" || name === "label"),
  );
  search.set("limit", PAGE_SIZE);
  const jobs = [];
  for (let page = 0; page < pages; page++) {
    const { items, next_cursor } = await get(`v1/jobs?${search}`, signal);
    jobs.push(...items);
    if (!next_cursor) return { jobs, hasMore: false };
    search.set("cursor", next_cursor);
  }
  return { jobs, hasMore: true };
}

/** Moves no element that is in its place, since moving one takes its focus. */
function arrange(list, elements) {
  for (const child of [...list.children]) if (!elements.includes(child)) child.remove();
  elements.forEach((element, index) => {
    if (list.children[index] !== element) list.insertBefore(element, list.children[index] ?? null);
  });
}
