// One job, followed until it ends.

import { get, jobPath, post, request, sampleSteps } from "../api.js";
import { actionButton, alertBox, fill, h, panel, renderer } from "../dom.js";
import { moment, title } from "../format.js";
import { poll } from "../poll.js";
import {
  badge,
  fileNames,
  isActive,
  jobLink,
  methodName,
  progressBar,
  timeLeft,
} from "../status.js";
import { Viewer } from "../viewer/viewer.js";
import { MisfitChart } from "./chart.js";
import { downloadsPanel } from "./downloads.js";
import { reportContent } from "./report.js";
import { allItems, itemLinks, watchedJob } from "./series.js";

const REFRESH_MS = 400;

const WITHOUT_PICTURE = {
  queued: "Waiting for a worker…",
  running: "Waiting for the first sample…",
  failed: "The job failed before it had an image.",
  cancelled: "The job was cancelled, and keeps no image.",
};

export async function jobView(id, signal) {
  const path = jobPath(id);
  const first = await get(path, signal);
  const [outage, alert] = [alertBox(), alertBox()];
  const viewer = new Viewer(path, signal);
  const chart = new MisfitChart(signal);
  const status = h("span", { role: "status" });
  const notices = h("div.column");
  const [progress, report] = [panel("Progress"), panel("Report")];
  const misfit = panel(
    "Misfit",
    chart.element,
    h("p.hint", {}, "Residual power over that of the noise alone. A good fit ends near the target."),
  );
  const downloads = downloadsPanel(id);
  const buttons = actions(first, alert);
  const items = h("div.row.items");
  const showItems = renderer(items, itemLinks);
  const showStatus = renderer(status, badge);
  const showNotices = renderer(notices, noticesContent);
  const showProgress = renderer(progress, progressContent);
  const showReport = renderer(report, (data) => [
    h("h2", {}, "Report"),
    data && reportContent(data),
  ]);

  function show(job) {
    showStatus(job.status);
    showNotices({ error: job.error, warnings: job.report?.warnings ?? [] });
    showProgress(job);
    showReport(job.report);
    progress.hidden = !isActive(job);
    report.hidden = !job.report;
    downloads.hidden = job.status !== "succeeded";
    buttons.finish.hidden = job.status !== "running" || job.finish_requested;
    buttons.cancel.hidden = !isActive(job);
    buttons.remove.hidden = isActive(job);
  }

  async function showPictures(job, watched) {
    const [steps, { items: history }] = await Promise.all([
      sampleSteps(watched.id, signal),
      get(`${jobPath(watched.id)}/progress`, signal),
    ]);
    misfit.hidden = !history.some((point) => point.misfit !== null);
    chart.update(history, isActive(watched) ? watched.progress.total : history.at(-1)?.step);
    const finished = job.status === "succeeded";
    await viewer.update({
      samplesPath: jobPath(watched.id),
      steps,
      finished,
      emptyMessage: WITHOUT_PICTURE[job.status],
    });
  }

  let seen = {};
  async function refresh() {
    const job = await get(path, signal);
    show(job);
    if (job.status !== seen.status || job.progress.step !== seen.step) {
      const watched = await watchedJob(job, signal);
      if (watched) await showPictures(job, watched);
      if (job.items && (job.status !== seen.status || watched?.id !== seen.watched)) {
        showItems(await allItems(job, signal));
      }
      seen = { status: job.status, step: job.progress.step, watched: watched?.id };
    }
    return isActive(job) && REFRESH_MS;
  }

  show(first);
  misfit.hidden = true;
  poll(refresh, outage, signal);
  const task = h(
    "section.panel",
    {},
    h("details", {}, h("summary", {}, "Task"), h("pre", {}, JSON.stringify(first.task, null, 2))),
  );
  return [
    h(
      "div.heading",
      {},
      heading(first, status),
      h("div.row", {}, !first.parent_id && Object.values(buttons)),
    ),
    outage,
    alert,
    notices,
    h(
      "div.columns",
      {},
      viewer.element,
      h(
        "div.column",
        {},
        progress,
        first.items && panel("Items", items),
        misfit,
        report,
        downloads,
        task,
      ),
    ),
  ];
}

function heading({ id, task, files, parent_id, item, created_at }, status) {
  const chip = ([name, value]) => {
    const label = `${name}=${value}`;
    return h(
      "a.chip",
      { href: `#/?${new URLSearchParams({ label })}`, title: "All jobs with this label" },
      label,
    );
  };
  return h(
    "div.job-title",
    {},
    h("div.row", {}, h("h1", {}, title(task.instrument.kind)), status),
    h(
      "div.row.muted",
      {},
      h(
        "span",
        {},
        `${methodName(task.method)} · ${fileNames(files)} · ${moment(created_at)} · `,
        h("code", {}, id),
      ),
      parent_id && h("a", { href: jobLink(parent_id) }, `Item ${item} of a series`),
      Object.entries(task.labels).map(chip),
    ),
  );
}

function actions({ id }, alert) {
  const path = jobPath(id);
  const button = (selector, caption, title, action) =>
    Object.assign(actionButton(selector, caption, alert, action), { title });
  return {
    finish: button("button.primary", "Finish now", "Stop, and keep the estimate so far", () =>
      post(`${path}/finish`),
    ),
    cancel: button("button.danger", "Cancel", "Stop and discard", async () => {
      if (confirm("Cancel this job and discard its estimate so far?")) await post(`${path}/cancel`);
    }),
    again: h("a.button", { href: `#/new?${new URLSearchParams({ from: id })}` }, "Run again"),
    remove: button("button.danger", "Delete", "Remove the job and all it stored", async () => {
      if (!confirm("Delete this job and its result for good?")) return;
      await request(path, { method: "DELETE" });
      location.replace("#/");
    }),
  };
}

const noticesContent = ({ error, warnings }) => [
  error && h("p.notice.error", { role: "alert" }, error),
  warnings.map((warning) => h("p.notice.warning", {}, warning)),
];

function progressContent({ status, progress }) {
  const where = status === "queued" ? "In the queue" : `Step ${progress.step} of ${progress.total}`;
  return [
    h(
      "div.heading",
      {},
      h("h2", {}, where),
      h("span.muted", {}, status === "running" && timeLeft(progress)),
    ),
    progressBar(progress),
  ];
}
