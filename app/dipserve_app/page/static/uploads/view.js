// The files that the service holds, what uses them, and the room that is left.

import { listed, remove, request, uploadPath } from "../api.js";
import { alertBox, arrange, h, renderer } from "../dom.js";
import { bytes, moment, plural } from "../format.js";
import { poll } from "../poll.js";
import { Selection } from "../selection.js";
import { jobLink } from "../status.js";

const REFRESH_MS = 10_000;
const LINKED_JOBS = 3;

const isUnused = ({ job_count }) => job_count === 0;

export async function uploadsView(signal) {
  const [outage, alert] = [alertBox(), alertBox()];
  const totals = h("section.panel.totals", { "aria-label": "Disk use" });
  const showTotals = renderer(totals, totalsContent);
  const list = h("ul.panel.uploads", { "aria-label": "Uploads" });
  const rows = new Map();
  const selection = new Selection();
  const discard = ({ id }) => remove(uploadPath(id));
  selection.offer(selection.deleteButton(question, discard, refresh, alert));

  function rowOf(upload) {
    if (!rows.has(upload.id)) {
      const text = h("div.upload");
      const element = h("li", {}, selection.checkbox(upload.id, upload.name), text);
      rows.set(upload.id, { element, show: renderer(text, rowContent) });
    }
    rows.get(upload.id).show(upload);
    return rows.get(upload.id).element;
  }

  async function refresh() {
    const [{ items }, room] = await Promise.all([
      listed("v1/uploads", { limit: 1000 }, signal),
      roomLeft(signal),
    ]);
    showTotals({ count: items.length, all: stored(items), spare: freed(items), room });
    arrange(list, items.map(rowOf));
    selection.update(items);
    return REFRESH_MS;
  }

  poll(refresh, outage, signal);
  const unused = h("button", { onclick: () => selection.select(isUnused) }, "Select unused");
  return [
    h("div.heading", {}, h("h1", {}, "Uploads"), unused),
    outage,
    totals,
    selection.element,
    alert,
    list,
  ];
}

async function roomLeft(signal) {
  const metrics = await (await request("metrics", { signal })).text();
  return Number(metrics.match(/^dipserve_room_bytes (\S+)$/m)?.[1]);
}

/** Uploads with the same content share one stored file. */
const stored = (uploads) =>
  [...new Map(uploads.map(({ sha256, size }) => [sha256, size])).values()].reduce(
    (sum, size) => sum + size,
    0,
  );

const freed = (uploads) => stored(uploads) - stored(uploads.filter((each) => !isUnused(each)));

function totalsContent({ count, all, spare, room }) {
  const figure = (size, caption) =>
    h("p", {}, h("strong", {}, bytes(size)), h("span.muted", {}, caption));
  return h(
    "div.scores",
    {},
    figure(all, `In ${plural(count, "upload")}`),
    figure(spare, "Used by no job"),
    Number.isFinite(room) && figure(Math.max(0, room), "Left on the service"),
  );
}

function rowContent({ name, size, created_at, job_count, jobs }) {
  const link = (id) => h("a.chip", { href: jobLink(id) }, id.slice(0, 8));
  return [
    h("strong", {}, name),
    h("span", {}, bytes(size)),
    h("span.muted", {}, moment(created_at)),
    h(
      "div.row",
      {},
      job_count ? plural(job_count, "job") : "Unused",
      jobs.slice(0, LINKED_JOBS).map(link),
    ),
  ];
}

function question(uploads) {
  const used = uploads.some((each) => !isUnused(each));
  const effect = used ? " Their jobs keep their results, but cannot be run again." : "";
  return `Delete ${plural(uploads.length, "upload")} for good?${effect}`;
}
