// A series is one job whose items are jobs of their own, with the samples and the history.

import { listed } from "../api.js";
import { h } from "../dom.js";
import { isActive, jobLink } from "../status.js";

export async function firstItem({ id }, status, signal) {
  return (await listed("v1/jobs", { parent_id: id, status, limit: 1 }, signal, 1)).items[0];
}

/** The job to watch for `job`: itself or, while a series runs, one of its running items. */
export const watchedJob = (job, signal) =>
  job.items && job.status === "running" ? firstItem(job, "running", signal) : job;

export const allItems = async ({ id }, signal) =>
  (await listed("v1/jobs", { parent_id: id, limit: 1000 }, signal)).items;

/** The jobs that hold the results of `job`: itself or, of a stopped series, the finished items. */
export async function jobsWithResults(job, signal) {
  if (job.status === "succeeded") return [job];
  if (!job.items || isActive(job)) return [];
  return (await allItems(job, signal)).filter(({ status }) => status === "succeeded");
}

export const itemLinks = (found) =>
  found.map(({ id, item, status }) =>
    h(
      `a.badge.${status}`,
      { href: jobLink(id), title: status, "aria-label": `Item ${item}, ${status}` },
      item,
    ),
  );
