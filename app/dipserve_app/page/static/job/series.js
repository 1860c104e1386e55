// A series is one job whose items are jobs of their own, with the samples and the history.

import { get } from "../api.js";
import { h } from "../dom.js";
import { jobLink } from "../status.js";

async function items(series, signal, filter) {
  const search = new URLSearchParams({ parent_id: series.id, ...filter });
  return get(`v1/jobs?${search}`, signal);
}

/** The job to watch for `job`: itself or, while a series runs, one of its running items. */
export async function watchedJob(job, signal) {
  if (!job.items || job.status !== "running") return job;
  return (await items(job, signal, { status: "running", limit: 1 })).items[0];
}

export async function allItems(series, signal) {
  const found = [];
  let page = {};
  do {
    page = await items(series, signal, {
      limit: 1000,
      ...(page.next_cursor && { cursor: page.next_cursor }),
    });
    found.push(...page.items.map(({ id, item, status }) => ({ id, item, status })));
  } while (page.next_cursor);
  return found;
}

export const itemLinks = (found) =>
  found.map(({ id, item, status }) =>
    h(
      `a.badge.${status}`,
      { href: jobLink(id), title: status, "aria-label": `Item ${item}, ${status}` },
      item,
    ),
  );
