// Downloading and deleting the ticked jobs.

import { actionButton } from "../action.js";
import { jobPath, remove } from "../api.js";
import { h } from "../dom.js";
import { plural } from "../format.js";
import { saveResults } from "../job/downloads.js";
import { jobsWithResults } from "../job/series.js";
import { Selection } from "../selection.js";
import { isActive } from "../status.js";

const BUNDLES = ["npz", "h5", "mat"];

function question(jobs) {
  const active = jobs.filter(isActive).length;
  const stopping = active ? ` That stops ${plural(active, "unfinished job")}.` : "";
  return `Delete ${plural(jobs.length, "job")}, with any results, for good?${stopping}`;
}

export function jobSelection(refresh, alert, signal) {
  const selection = new Selection();
  const format = h(
    "select",
    { "aria-label": "Format" },
    [...BUNDLES, "npy", "tiff", "png"].map((each) => h("option", {}, each)),
  );
  const download = actionButton("button", "Download", alert, async () => {
    const results = await Promise.all(selection.things.map((job) => jobsWithResults(job, signal)));
    await saveResults(results.flat(), format.value, !BUNDLES.includes(format.value) && "image");
    const without = results.filter((each) => !each.length).length;
    if (without) throw new Error(`Left out: ${plural(without, "job")} without a result.`);
  });
  const discard = ({ id }) => remove(jobPath(id));
  selection.offer(format, download, selection.deleteButton(question, discard, refresh, alert));
  return selection;
}
