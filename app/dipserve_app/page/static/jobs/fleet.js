// The workers and the queue at a glance.

import { h, prose } from "../dom.js";

export function fleetContent({ items: workers, queued, running }) {
  const figure = (count, caption) =>
    h("p", {}, h("strong", {}, count), h("span.muted", {}, caption));
  const chip = ({ host, device, busy }) =>
    h(
      `span.badge.${busy ? "running" : "queued"}`,
      { title: host },
      `${device} · ${busy ? "busy" : "idle"}`,
    );
  return [
    figure(workers.length, workers.length === 1 ? "Worker" : "Workers"),
    figure(running, "Running"),
    figure(queued, "Queued"),
    h(
      "div.row",
      {},
      workers.map(chip),
      !workers.length &&
        h(
          "p.notice.warning",
          {},
          prose("No worker is alive, so jobs will wait. `dipserve worker` starts one."),
        ),
    ),
  ];
}
