// Buttons that each run a simulated measurement of one instrument.

import { actionButton } from "./action.js";
import { get, post, request } from "./api.js";
import { alertBox, h } from "./dom.js";
import { title } from "./format.js";
import { jobLink } from "./status.js";

async function runSample(kind, signal) {
  const task = await get(`page/samples/${kind}/task`, signal);
  const arrays = await request(`page/samples/${kind}/arrays`, { signal });
  const body = new FormData();
  body.append("task", JSON.stringify(task));
  body.append("files", await arrays.blob(), "sample.npz");
  location.hash = jobLink((await post("v1/jobs", { body, signal })).id);
}

export function sampleButtons(kinds, signal) {
  const alert = alertBox();
  const buttons = kinds.map((kind) =>
    actionButton("button", title(kind), alert, () => runSample(kind, signal)),
  );
  return [h("div.row", { role: "group", "aria-label": "Run a sample" }, buttons), alert];
}
