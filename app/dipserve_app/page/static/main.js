// Shows the view that the address names.

import { alertBox, fill } from "./dom.js";
import { jobView } from "./job/view.js";
import { jobsView } from "./jobs/view.js";
import { apiKey, forgetKey } from "./key.js";
import { newJobView } from "./new/view.js";
import { signInView } from "./sign-in.js";
import { offerThemes } from "./theme.js";

const main = document.querySelector("main");
const signOut = document.querySelector("#sign-out");
let current = new AbortController();

/** A view is `async (signal) => elements`; the signal aborts when the user leaves it. */
async function show(view) {
  current.abort();
  const { signal } = (current = new AbortController());
  signOut.hidden = !apiKey();
  fill(main);
  const content = await view(signal).catch((error) => fill(alertBox(), error.message));
  if (signal.aborted) return;
  fill(main, content);
  document.title = [main.querySelector("h1")?.textContent, "dipserve"].filter(Boolean).join(" · ");
  scrollTo(0, 0);
  (main.querySelector("[autofocus]") ?? main).focus({ preventScroll: true });
}

function route() {
  const [path, search] = location.hash.slice(2).split("?");
  const [section, id] = path.split("/");
  const query = new URLSearchParams(search);
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === (section === "new" ? "#/new" : "#/") ? "page" : null;
  }
  if (section === "new") show((signal) => newJobView(query, signal));
  else if (section === "jobs" && id) show((signal) => jobView(id, signal));
  else show((signal) => jobsView(query, signal));
}

offerThemes(document.querySelector("#theme"));
signOut.onclick = () => {
  forgetKey();
  route();
};
addEventListener("unauthorized", () => {
  if (main.querySelector(".sign-in")) return;
  const refused = apiKey() !== null;
  forgetKey();
  show(() => signInView(refused, route));
});
addEventListener("hashchange", route);
route();
