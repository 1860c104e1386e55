// Shows the view that the address names.

import { get } from "./api.js";
import { alertBox, fill } from "./dom.js";
import { jobView } from "./job/view.js";
import { jobsView } from "./jobs/view.js";
import { apiKey, forgetKey, signingOut } from "./key.js";
import { newJobView } from "./new/view.js";
import { here, listAddress, recall } from "./place.js";
import { poll } from "./poll.js";
import { signInView } from "./sign-in.js";
import { offerThemes } from "./theme.js";
import { uploadsView } from "./uploads/view.js";

const main = document.querySelector("main");
let current = new AbortController();
let namedKey = null;

async function showCaller(signal) {
  const key = apiKey();
  document.querySelector(".account").hidden = !key;
  if (key === namedKey) return;
  const name = key && (await get("page/caller", signal));
  fill(document.querySelector("#caller"), name);
  namedKey = key;
}

/** A view is `async (signal) => elements`; the signal aborts when the user leaves it. */
function show(view) {
  current.abort();
  const { signal } = (current = new AbortController());
  const alert = alertBox();
  fill(main, alert);
  const open = async () => {
    await showCaller(signal);
    const content = await view(signal);
    if (signal.aborted) return;
    fill(main, content);
    const heading = main.querySelector("h1")?.textContent;
    document.title = [heading, "dipserve"].filter(Boolean).join(" · ");
    scrollTo(0, recall(here("scroll")) ?? 0);
    (main.querySelector("[autofocus]") ?? main).focus({ preventScroll: true });
  };
  poll(open, alert, signal);
}

function route() {
  const [path, search] = location.hash.slice(2).split("?");
  const [section, id] = path.split("/");
  const query = new URLSearchParams(search);
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.dataset.section === (section || "jobs") ? "page" : null;
  }
  document.querySelector("#list").href = section ? listAddress() : "#/";
  if (section === "new") show((signal) => newJobView(query, route, signal));
  else if (section === "uploads") show(uploadsView);
  else if (section === "jobs" && id) show((signal) => jobView(id, route, signal));
  else show((signal) => jobsView(query, signal));
}

history.scrollRestoration = "manual"; // The browser would scroll before the view has come.
offerThemes(document.querySelector("#theme"));
document.querySelector("#sign-out").onclick = signingOut(route);
addEventListener("unauthorized", () => {
  if (main.querySelector(".sign-in")) return;
  const refused = apiKey() !== null;
  forgetKey();
  show(() => signInView(refused, route));
});
addEventListener("hashchange", route);
route();
