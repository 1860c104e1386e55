// The result in every format that the service writes.

import { actionButton } from "../action.js";
import { download, jobPath } from "../api.js";
import { alertBox, h } from "../dom.js";
import { sleep } from "../poll.js";

const PAUSE_MS = 150;
const ONE_ARRAY = ["npy", "tiff", "png"];
const ROWS = [
  ["Result", "image", ONE_ARRAY],
  ["Uncertainty", "std", ONE_ARRAY],
  ["Baseline", "baseline", ONE_ARRAY],
  ["All, with the report", null, ["npz", "h5", "mat"]],
];

/** Saves the result of each job in turn. Without an `array`, all three with the report. */
export async function saveResults(jobs, format, array) {
  const query = new URLSearchParams({ format, ...(array && { array }) });
  for (const { id, parent_id, item } of jobs) {
    const name = [parent_id ? `${parent_id}-item${item}` : id, array].filter(Boolean).join("-");
    await download(`${jobPath(id)}/result?${query}`, `${name}.${format}`);
    // Chromium drops downloads beyond ten a second.
    if (jobs.length > 1) await sleep(PAUSE_MS);
  }
}

export function downloadsContent(jobs) {
  const alert = alertBox();
  const rows = ROWS.map(([caption, array, formats]) => {
    const buttons = formats.map((format) => {
      const save = () => saveResults(jobs, format, array);
      return Object.assign(actionButton("button", format, alert, save), {
        ariaLabel: `${caption} as ${format}`,
      });
    });
    return [h("span.muted", {}, caption), h("div.row", {}, buttons)];
  });
  return [
    h("h2", {}, "Download"),
    jobs.length > 1 && h("p.hint", {}, `One file for each of the ${jobs.length} finished items.`),
    h("div.downloads", {}, rows),
    alert,
  ];
}
