// One job, followed until it ends.

import { actionButton } from "../action.js";
import { get, jobPath, post, remove, sampleSteps } from "../api.js";
import { alertBox, fill, h, keepingFocus, panel, renderer } from "../dom.js";
import { moment, title } from "../format.js";
import { listAddress } from "../place.js";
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
import { downloadsContent } from "./downloads.js";
import { noticesContent, outcomeOf } from "./notices.js";
import { reportContent, seriesContent } from "./report.js";
import { allItems, itemLinks, jobsWithResults, watchedJob } from "./series.js";

const REFRESH_MS = 400;
const ENDED_REFRESH_MS = 3000; // It may yet be deleted.

const WITHOUT_PICTURE = {
  queued: "Waiting for a worker…",
  running: "Waiting for the first sample…",
  failed: "The job failed, and has no image.",
  cancelled: "The job was cancelled, and has no image.",
};

export async function jobView(id, reopen, signal) {
  const path = jobPath(id);
  const first = await get(path, signal);
  const [outage, alert] = [alertBox(), alertBox()];
  const chart = new MisfitChart(signal);
  const status = h("span", { role: "status" });
  const notices = h("div.column");
  const [progress, report, itemReport, downloads] = [1, 2, 3, 4].map(() => h("section.panel"));
  const misfit = panel(
    "Misfit",
    chart.element,
    h("p.hint", {}, "Residual power over that of the noise alone, and what the solver aims for."),
  );
  const buttons = actions(first, alert);
  const items = h("div.row.items");
  const showItems = renderer(items, itemLinks);
  const showStatus = renderer(status, badge);
  const showNotices = renderer(notices, noticesContent);
  const showProgress = renderer(progress, (job) => isActive(job) && progressContent(job));
  const showDownloads = renderer(downloads, (jobs) => jobs.length > 0 && downloadsContent(jobs));
  const showReport = renderer(
    report,
    (data) => data && [h("h2", {}, "Report"), (data.items ? seriesContent : reportContent)(data)],
  );
  const showItemReport = renderer(
    itemReport,
    ({ item, data }) => data && [h("h2", {}, `Item ${item}`), reportContent(data)],
  );
  const viewer = new Viewer((item, { report }) => {
    if (first.items) showItemReport({ item, data: report?.items?.[item] ?? report });
  }, signal);

  function show(job, results) {
    const warnings = results.flatMap(({ id, item, report }) =>
      report.warnings.map((warning) => (id === job.id ? warning : `Item ${item}: ${warning}`)),
    );
    showStatus(job.status);
    showNotices({ error: job.error, outcome: outcomeOf(job, results), warnings });
    showProgress(job);
    showReport(job.report);
    showDownloads(results);
    const offer = () => {
      buttons.finish.hidden = job.status !== "running" || job.finish_requested;
      buttons.cancel.hidden = !isActive(job);
      buttons.remove.hidden = isActive(job);
    };
    keepingFocus(offer, () => buttons.again);
  }

  async function showPictures(job, sampled, results) {
    const [steps, { items: history }] = await Promise.all([
      sampleSteps(sampled.id, signal),
      get(`${jobPath(sampled.id)}/progress`, signal),
    ]);
    // A series' own history mixes its items, and one point is no curve.
    misfit.hidden = sampled.items || history.filter(({ misfit }) => misfit !== null).length < 2;
    fill(misfit.firstChild, "Misfit", sampled !== job && ` of item ${sampled.item}`);
    chart.update(history, isActive(sampled) ? sampled.progress.total : history.at(-1)?.step);
    await viewer.update({ results, sampled, steps, emptyMessage: WITHOUT_PICTURE[job.status] });
  }

  let seen = {};
  let results = await jobsWithResults(first, signal);
  const currentJob = () =>
    get(path, signal).catch((error) => {
      if (error.status === 404) reopen(); // Nothing on this view is true any more.
      throw error;
    });

  async function refresh() {
    const job = await currentJob();
    return update(job).catch(async (error) => {
      if (error.status === 404) await currentJob(); // It may have gone between two requests.
      throw error;
    });
  }

  async function update(job) {
    if (job.status !== (seen.status ?? first.status)) {
      results = await jobsWithResults(job, signal);
      fill(alert);
    }
    show(job, results);
    if (job.status !== seen.status || job.progress.step !== seen.step) {
      const watched = await watchedJob(job, signal);
      if (watched) await showPictures(job, watched, results);
      if (job.items && (job.status !== seen.status || watched?.id !== seen.watched)) {
        showItems(await allItems(job, signal));
      }
      seen = { status: job.status, step: job.progress.step, watched: watched?.id };
    }
    return isActive(job) ? REFRESH_MS : ENDED_REFRESH_MS;
  }

  show(first, results);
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
        report,
        itemReport,
        misfit,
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

function actions({ id, items }, alert) {
  const question = items
    ? "Cancel this series? Its finished items keep their results, and the others will have none."
    : "Cancel this job? It will have no result, only the previews so far.";
  const path = jobPath(id);
  const button = (selector, caption, title, action) =>
    Object.assign(actionButton(selector, caption, alert, action), { title });
  return {
    finish: button("button.primary", "Finish now", "Stop, and keep the estimate so far", () =>
      post(`${path}/finish`),
    ),
    cancel: button("button.danger", "Cancel", "Stop, with no result", async () => {
      if (confirm(question)) await post(`${path}/cancel`);
    }),
    again: h("a.button", { href: `#/new?${new URLSearchParams({ from: id })}` }, "Run again"),
    remove: button("button.danger", "Delete", "Remove the job and all it stored", async () => {
      if (!confirm("Delete this job and its result for good?")) return;
      await remove(path);
      location.replace(listAddress());
    }),
  };
}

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
