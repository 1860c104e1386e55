// How a job's state reads, in the list and on its own page.

import { h } from "./dom.js";
import { duration, title } from "./format.js";

export const STATUSES = ["queued", "running", "succeeded", "failed", "cancelled"];

export const isActive = ({ status }) => status === "queued" || status === "running";

export const badge = (status) => h(`span.badge.${status}`, {}, title(status));

export const jobLink = (id) => `#/jobs/${encodeURIComponent(id)}`;

export const methodName = ({ kind, preset }) =>
  kind === "classical" ? title(kind) : `${title(kind)}, ${preset}`;

export const fileNames = (files) => [...new Set(Object.values(files))].join(", ");

export const progressBar = ({ step, total }) =>
  h("progress", { value: step, max: total || 1, "aria-label": "Progress" });

export const timeLeft = ({ eta_seconds }) =>
  eta_seconds == null ? "" : `${duration(eta_seconds)} left`;
