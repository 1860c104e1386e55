// A new job: files, the form, the service's check, and the matching curl call.

import { get, post } from "../api.js";
import { actionButton, alertBox, fill, h, panel } from "../dom.js";
import { bytes, dimensions, duration } from "../format.js";
import { facts } from "../job/report.js";
import { apiKey } from "../key.js";
import { sampleButtons } from "../samples.js";
import { jobLink } from "../status.js";
import { taskOfJob } from "./again.js";
import { curlCommand } from "./curl.js";
import { TaskForm } from "./form.js";
import { TaskSchema } from "./schema.js";
import { Uploads } from "./uploads.js";

const CHECK_AFTER_MS = 250;

export async function newJobView(query, signal) {
  // The second call needs a key, so one is asked for before the user fills anything in.
  const [schema] = await Promise.all([TaskSchema.load(signal), get("v1/workers", signal)]);
  const given = query.has("from") ? await taskOfJob(query.get("from"), signal) : {};
  const uploads = new Uploads(signal);
  if (given.instrument) await uploads.recall(schema.arrayRefs(given));
  const form = new TaskForm(schema, uploads, given);
  const verdict = h("div.column", { role: "status" });
  const curl = h("pre", { tabIndex: 0, "aria-label": "curl call" });
  let checks = 0;
  let timer;
  let idempotencyKey;

  function showError(error) {
    const input = form.showError(error);
    fill(verdict, h("p.notice.error", {}, error.message));
    return input;
  }

  async function check() {
    const turn = ++checks;
    const missing = form.missing();
    const outcome = missing.length
      ? {}
      : await post("v1/jobs/check", { json: form.read(), signal }).catch((error) => ({ error }));
    if (turn !== checks) return;
    form.showDefaults(outcome.task);
    if (outcome.error) return void showError(outcome.error);
    form.showError(null);
    fill(
      verdict,
      outcome.task ? estimate(outcome) : h("p.muted", {}, `Still needed: ${missing.join(", ")}.`),
    );
  }

  function changed() {
    checks++;
    // Submitting an unchanged form twice, as after a lost reply, gives one job.
    idempotencyKey = crypto.getRandomValues(new Uint32Array(4)).join("-");
    clearTimeout(timer);
    timer = setTimeout(check, CHECK_AFTER_MS);
    curlPanel.hidden = form.missing().length > 0;
    if (curlPanel.hidden) return;
    const task = form.read();
    const { files, rename } = uploads.asLocalFiles(schema.arrayRefs(task));
    fill(curl, curlCommand(schema.withArrayRefs(task, rename), files, apiKey() !== null));
  }

  async function onsubmit(event) {
    event.preventDefault();
    clearTimeout(timer);
    checks++;
    try {
      if (uploads.busy) throw new Error("A file is still on its way. Submit once it has arrived.");
      if (!form.hasInstrument) throw new Error("Pick an instrument first.");
      uploads.keep(schema.arrayRefs(form.read()));
      const headers = { "Idempotency-Key": idempotencyKey };
      location.hash = jobLink((await post("v1/jobs", { json: form.read(), headers, signal })).id);
    } catch (error) {
      showError(error)?.focus();
    }
  }

  const alert = alertBox();
  const copy = actionButton("button", "Copy", alert, async () => {
    getSelection().selectAllChildren(curl);
    // Without HTTPS there is no clipboard API, and the text is left selected.
    await navigator.clipboard?.writeText(curl.textContent);
  });
  const curlPanel = panel("The same with curl", curl, copy, alert);
  const samples = panel(
    "Run a sample",
    h("p.hint", {}, "No data at hand? These simulate a measurement and submit it."),
    sampleButtons(schema.instruments, signal),
  );
  uploads.onchange = () => {
    samples.hidden = uploads.arrays().length > 0;
    form.refreshArrays();
    changed();
  };
  changed();
  return [
    h("h1", {}, query.has("from") ? "Run again" : "New job"),
    h(
      "form.columns",
      { onsubmit, oninput: changed, noValidate: true },
      h("div.column", {}, uploads.element, form.elements),
      h(
        "div.side",
        {},
        !query.has("from") && samples,
        h(
          "div.column.summary",
          {},
          panel("Check", verdict, h("button.primary", {}, "Submit")),
          curlPanel,
        ),
      ),
    ),
  ];
}

const estimate = ({ shape, items, seconds, memory_bytes }) =>
  facts([
    ["Result", dimensions(items ? [items, ...shape] : shape)],
    ["Estimated time", `${duration(seconds)} on two CPU cores`],
    ["Memory", bytes(memory_bytes)],
  ]);
