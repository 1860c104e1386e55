// The list of jobs, newest first, with its filters in the address.

import { actionButton } from "../action.js";
import { get, listed } from "../api.js";
import { alertBox, arrange, fill, h, keepingFocus, renderer } from "../dom.js";
import { TaskSchema } from "../new/schema.js";
import { here, recall, remember } from "../place.js";
import { poller } from "../poll.js";
import { sampleButtons } from "../samples.js";
import { jobSelection } from "./bulk.js";
import { Card } from "./card.js";
import { apiFilters, filterControls } from "./filters.js";
import { fleetContent } from "./fleet.js";

const PAGE_SIZE = 24;
const REFRESH_MS = 1000;
const SEARCH_REFRESH_MS = 5000; // The service has no index for a file, an instrument or a day.

export async function jobsView(query, signal) {
  const { instruments } = await TaskSchema.load(signal);
  const [outage, alert] = [alertBox(), alertBox()];
  const fleet = h("section.panel.fleet", { "aria-label": "Workers and queue" });
  const showFleet = renderer(fleet, fleetContent);
  const list = h("ul.cards", { "aria-label": "Jobs" });
  const cards = new Map();
  const selection = jobSelection(refresh, alert, signal);
  const noMatch = h("section.panel.empty.muted", { hidden: true }, "No job matches these filters.");
  const welcome = h(
    "section.panel.empty",
    { hidden: true },
    h("h2", {}, "No jobs yet"),
    h("p.muted", {}, "Start one from your own files, or run a simulated sample of an instrument."),
    sampleButtons(instruments, signal),
  );
  let pages = recall(here("pages")) ?? 1;
  const more = actionButton("button.more", "Show more", alert, () => {
    remember(here("pages"), ++pages);
    return refresh();
  });
  more.hidden = true;

  let refreshes = 0;
  async function refresh() {
    const turn = ++refreshes;
    const filters = apiFilters(query);
    const [{ items: jobs, hasMore }, workers] = await Promise.all([
      listed("v1/jobs", [...filters, ["limit", PAGE_SIZE]], signal, pages),
      get("v1/workers", signal),
    ]);
    if (turn === refreshes) {
      showFleet(workers);
      show(jobs, hasMore);
      noMatch.hidden = jobs.length > 0 || !filters.length;
      welcome.hidden = jobs.length > 0 || filters.length > 0;
    }
    const indexed = filters.every(([name]) => name === "status" || name === "label");
    return indexed ? REFRESH_MS : SEARCH_REFRESH_MS;
  }

  function show(jobs, hasMore) {
    const elements = jobs.map((job) => {
      if (!cards.has(job.id)) cards.set(job.id, new Card(job, selection, signal));
      cards.get(job.id).update(job);
      return cards.get(job.id).element;
    });
    const firstNew = elements.find((element) => !element.isConnected);
    const change = () => {
      arrange(list, elements);
      more.hidden = !hasMore;
    };
    keepingFocus(change, () => (firstNew ?? elements[0])?.querySelector("a"));
    selection.update(jobs);
  }

  const restart = poller(outage, signal);
  function follow() {
    remember("list", location.hash || "#/");
    restart(refresh);
  }

  function filterBy(name, value) {
    if (value) query.set(name, value);
    else query.delete(name);
    history.replaceState(null, "", query.size ? `#/?${query}` : "#/");
    remember(here("pages"), (pages = 1));
    remember(here("scroll"), scrollY);
    fill(alert);
    follow();
  }

  // The list must be there to scroll back to its place. A refused filter is left to `follow`.
  await refresh().catch((error) => error.status === 422 || Promise.reject(error));
  follow();
  addEventListener("scroll", () => list.isConnected && remember(here("scroll"), scrollY), {
    signal,
  });
  return [
    h("div.heading", {}, h("h1", {}, "Jobs"), h("a.button.primary", { href: "#/new" }, "New job")),
    outage,
    fleet,
    filterControls(query, instruments, filterBy),
    selection.element,
    alert,
    noMatch,
    welcome,
    list,
    more,
  ];
}
