// A new job: files, the form, the service's check, and the matching curl call.

import { actionButton } from "../action.js";
import { get, post } from "../api.js";
import { alertBox, fill, h, panel } from "../dom.js";
import { bytes, dimensions, duration } from "../format.js";
import { facts } from "../job/report.js";
import { here, recall, remember } from "../place.js";
import { poller, sleep } from "../poll.js";
import { sampleButtons } from "../samples.js";
import { jobLink } from "../status.js";
import { draftOfJob } from "./again.js";
import { curlPanel } from "./curl.js";
import { TaskForm } from "./form.js";
import { TaskSchema } from "./schema.js";
import { Uploads } from "./uploads.js";

const CHECK_AFTER_MS = 250;
const EMPTY = { task: {}, files: [] };

export async function newJobView(query, reopen, signal) {
  const [place, from] = [here("draft"), query.get("from")];
  // The second call needs a key, so one is asked for before the user fills anything in.
  const [schema] = await Promise.all([TaskSchema.load(signal), get("v1/workers", signal)]);
  const draft = recall(place) ?? (from ? await draftOfJob(from, schema, signal) : EMPTY);
  const uploads = await Uploads.open(draft.files, signal);
  const form = new TaskForm(schema, uploads, draft.task);
  const curl = curlPanel(schema, uploads);
  const verdict = h("div.column", { role: "status" });
  const [outage, alert] = [alertBox(), alertBox()];
  const restart = poller(outage, signal);
  let idempotencyKey;

  const saveDraft = () => remember(place, { task: form.save(), files: uploads.save() });

  function dropDraft() {
    uploads.discardUnused();
    remember(place, null);
  }

  /** Why the task is not ready for the service. */
  function obstacle() {
    if (uploads.busy) return { waiting: "A file is still on its way." };
    if (uploads.failed) {
      return {
        error: { message: `${uploads.failed} is not uploaded. Drop it again, or remove it.` },
      };
    }
    if (form.problem()) return { error: form.problem() };
    if (form.missing().length) return { waiting: `Still needed: ${form.missing().join(", ")}.` };
  }

  /** Returns the input at fault, if there is one. */
  function showVerdict({ error, waiting, plan }) {
    verdict.ariaBusy = null;
    form.showDefaults(plan?.task);
    fill(
      verdict,
      error && h("p.notice.error", {}, error.message),
      waiting && h("p.muted", {}, waiting),
      plan && estimate(plan),
    );
    return form.showError(error);
  }

  /** The service's word on the task. */
  async function checked(signal) {
    const json = form.read();
    try {
      return { plan: await post("v1/jobs/check", { json, signal }) };
    } catch (error) {
      if (error.status >= 400 && error.status < 500) return { error };
      throw error;
    }
  }

  async function check(turn) {
    if (obstacle()) return void showVerdict(obstacle());
    await sleep(CHECK_AFTER_MS);
    turn.throwIfAborted();
    try {
      showVerdict(await checked(turn));
    } catch (error) {
      if (!turn.aborted) showVerdict({});
      throw error;
    }
  }

  function changed() {
    saveDraft();
    // Submitting an unchanged form twice, as after a lost reply, gives one job.
    idempotencyKey = crypto.getRandomValues(new Uint32Array(4)).join("-");
    fill(alert);
    samples.hidden = uploads.arrays().length > 0;
    curl.show(!obstacle() && form.read());
    verdict.ariaBusy = "true"; // It speaks of the task as it was.
    restart(check);
  }

  async function submit() {
    const [task, headers] = [form.read(), { "Idempotency-Key": idempotencyKey }];
    const outcome = obstacle() ?? (await checked(signal));
    showVerdict(outcome)?.focus();
    if (!outcome.plan) return;
    uploads.keep(schema.arrayRefs(task));
    saveDraft();
    const job = await post("v1/jobs", { json: task, headers, signal });
    dropDraft();
    location.hash = jobLink(job.id);
  }

  const clear = () => {
    if (!confirm("Clear the form, and remove the files that were dropped on it?")) return;
    dropDraft();
    reopen();
  };
  const samples = panel(
    "Run a sample",
    h("p.hint", {}, "No data at hand? These simulate a measurement and submit it."),
    sampleButtons(schema.instruments, signal),
  );
  uploads.onchange = () => {
    form.refreshArrays();
    changed();
  };
  changed();
  const submitButton = actionButton("button.primary", "Submit", alert, submit);
  return [
    h(
      "div.heading",
      {},
      h("h1", {}, from ? "Run again" : "New job"),
      h("button.quiet", { onclick: clear }, "Start over"),
    ),
    // As a form element, it would be submitted by Enter in any box.
    h(
      "div.columns",
      { role: "form", "aria-label": "Task", oninput: changed },
      h("div.column", {}, uploads.element, form.elements),
      h(
        "div.side",
        {},
        !from && samples,
        h(
          "div.column.summary",
          {},
          panel("Check", verdict, outage, alert, submitButton),
          curl.element,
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
