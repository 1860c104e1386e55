// Calls the service. Paths are relative, so the page also works under a proxy's prefix.

import { apiKey } from "./key.js";

const UNREACHABLE = "The service does not answer.";

export class ApiError extends Error {
  /** `status` is 0 without a reply; `field` is the task's field at fault, if any. */
  constructor(status, message, field) {
    super(message);
    this.status = status;
    this.field = field;
  }

  /** The service is away, or a proxy in front of it says so. */
  get outage() {
    return [0, 502, 503, 504].includes(this.status);
  }
}

const authorization = () => (apiKey() ? { Authorization: `Bearer ${apiKey()}` } : {});

function failure(status, contentType, text) {
  if (status === 401) dispatchEvent(new Event("unauthorized"));
  // A proxy in between may answer with HTML.
  const problem = contentType?.includes("problem+json") ? JSON.parse(text) : {};
  const detail = problem.detail ?? `The service answered with status ${status}.`;
  return new ApiError(status, detail, problem.field);
}

export async function request(path, { method = "GET", json, body, headers, signal } = {}) {
  const response = await fetch(path, {
    method,
    signal,
    body: json ? JSON.stringify(json) : body,
    headers: {
      ...authorization(),
      ...(json && { "Content-Type": "application/json" }),
      ...headers,
    },
  }).catch((error) => {
    throw signal?.aborted ? error : new ApiError(0, UNREACHABLE);
  });
  if (response.ok) return response;
  throw failure(response.status, response.headers.get("Content-Type"), await response.text());
}

/** A 63-bit seed would be rounded as a number, so it stays text, which the service also accepts. */
function keepDigits(name, value, context) {
  return name === "seed" && value > Number.MAX_SAFE_INTEGER ? (context?.source ?? value) : value;
}

export const get = async (path, signal) =>
  JSON.parse(await (await request(path, { signal })).text(), keepDigits);

export const post = async (path, options) =>
  (await request(path, { method: "POST", ...options })).json();

export const jobPath = (id) => `v1/jobs/${encodeURIComponent(id)}`;

export const uploadPath = (id) => `v1/uploads/${encodeURIComponent(id)}`;

/** Deletes what is at `path`, unless someone else already has. */
export const remove = (path) =>
  request(path, { method: "DELETE" }).catch((error) => {
    if (error.status !== 404) throw error;
  });

/** Up to `pages` pages of a list. */
export async function listed(path, filters, signal, pages = Infinity) {
  const search = new URLSearchParams(filters);
  const items = [];
  for (let page = 0; page < pages; page++) {
    const reply = await get(`${path}?${search}`, signal);
    items.push(...reply.items);
    if (!reply.next_cursor) return { items, hasMore: false };
    search.set("cursor", reply.next_cursor);
  }
  return { items, hasMore: true };
}

export const sampleSteps = async (id, signal) =>
  (await get(`${jobPath(id)}/samples`, signal)).items.map(({ step }) => step);

/** Posts a large body. Unlike fetch, XMLHttpRequest tells how much has been sent. */
export function send(path, body, onprogress, signal) {
  return new Promise((resolve, reject) => {
    const xhr = new XMLHttpRequest();
    xhr.open("POST", path);
    for (const header of Object.entries(authorization())) xhr.setRequestHeader(...header);
    xhr.upload.onprogress = (event) => onprogress(event.loaded / (event.total || 1));
    xhr.onerror = () => reject(new ApiError(0, "The upload broke off."));
    xhr.onabort = () => reject(signal.reason);
    xhr.onload = () =>
      xhr.status < 300
        ? resolve(JSON.parse(xhr.responseText))
        : reject(failure(xhr.status, xhr.getResponseHeader("Content-Type"), xhr.responseText));
    signal.addEventListener("abort", () => xhr.abort());
    xhr.send(body);
  });
}

/** A plain link could not carry the key, so the file is fetched first. */
export async function download(path, name) {
  const href = URL.createObjectURL(await (await request(path)).blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
