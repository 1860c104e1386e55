// The files of a new job: dropping, uploading, and the arrays in them.

import { get, remove, send, uploadPath } from "../api.js";
import { fill, h, panel } from "../dom.js";
import { bytes, dimensions } from "../format.js";

export const uploadId = (ref) => ref.split("#")[0];
const stem = (name) => name.replace(/\.[^.]*$/, "");

const GONE = "The service does not hold this file.";

export class Uploads {
  onchange = () => {};
  /**
   * Each has a `name` of its own and a `row`, and then an `upload` or a `failure`. If it was dropped
   * on this form, `local` names it and its header; `file` and `header` last until a reload.
   */
  #entries = [];
  #list = h("ul.files", { "aria-live": "polite" });
  #input = h("input", { type: "file", multiple: true });

  /** Takes up the files that `save` gave. */
  static async open(saved, signal) {
    const look = (file) =>
      get(uploadPath(file.id ?? "none"), signal).then(
        (upload) => ({ ...file, upload }),
        (error) => (error.status === 404 ? { ...file, failure: GONE } : Promise.reject(error)),
      );
    const found = await Promise.all(saved.map(look));
    const uploads = new Uploads(signal);
    for (const fields of found) uploads.#newEntry(fields);
    return uploads;
  }

  constructor(signal) {
    const zone = h(
      "label.drop",
      {},
      this.#input,
      h("strong", {}, "Drop files here, or choose them"),
      h("span.hint", {}, "NumPy, MATLAB, HDF5, ISMRMRD, BART, TIFF, PNG, NIfTI, DICOM or CSV"),
    );
    this.element = panel("Files", zone, this.#list);
    this.#input.onchange = () => {
      this.#add([...this.#input.files]);
      this.#input.value = "";
    };
    // The whole window takes a drop; the browser would otherwise leave the form to show the file.
    const ondrag = (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      zone.classList.toggle("over", event.type === "dragover");
      if (event.type === "drop") this.#add([...event.dataTransfer.files]);
    };
    for (const type of ["dragover", "dragleave", "drop"])
      addEventListener(type, ondrag, { signal });
    signal.addEventListener("abort", () => this.#entries.forEach((each) => each.sending?.abort()));
  }

  get busy() {
    return this.#entries.some((entry) => entry.sending);
  }

  /** The name of a file that did not arrive. */
  get failed() {
    return this.#entries.find(({ failure }) => failure)?.name;
  }

  has(file) {
    return this.#entries.some(({ name }) => name === file);
  }

  /** Every array on offer. Its `names` are those by which a field may claim it. */
  arrays() {
    return this.#entries.flatMap(({ name: file, upload }) =>
      (upload?.arrays ?? []).map(({ name, shape, dtype, role }) => {
        const alone = upload.arrays.length === 1;
        return {
          ref: `${upload.id}#${name}`,
          file,
          name: `${file}#${name}`,
          caption: alone ? file : `${file}#${name}`,
          names: [role, alone && stem(file).toLowerCase(), name.toLowerCase()],
          shape,
          dtype,
        };
      }),
    );
  }

  save() {
    return this.#entries.map(({ name, upload, local, submitted }) => ({
      id: upload?.id,
      name,
      local,
      submitted,
    }));
  }

  /** Marks the files behind `refs` as submitted, which saves them from being deleted. */
  keep(refs) {
    for (const ref of refs) this.#entryOf(ref).submitted = true;
  }

  discardUnused() {
    this.#entries.forEach(discard);
  }

  /** The dropped file behind `ref`, if any: its `names` on the user's disk, and its `#ARRAY`. */
  localFile(ref) {
    const { local, upload } = this.#entryOf(ref);
    const array = upload.arrays.length === 1 ? "" : ref.slice(upload.id.length);
    return local && { names: local, array };
  }

  #entryOf(ref) {
    return this.#entries.find(({ upload }) => upload?.id === uploadId(ref));
  }

  #add(files) {
    // BART's .hdr travels with its .cfl, even when the two were dropped one after the other.
    const known = [...files, ...this.#entries.flatMap(({ file, header }) => [file, header])];
    const partner = (file, suffix) =>
      known.find((other) => other?.name === stem(file.name) + suffix);
    const leader = (file) => (file.name.endsWith(".hdr") && partner(file, ".cfl")) || file;
    for (const file of new Set(files.map(leader))) {
      const header = file.name.endsWith(".cfl") ? partner(file, ".hdr") : undefined;
      const replaced = ({ name }) => name === file.name || name === header?.name;
      for (const entry of this.#entries.filter(replaced)) this.#remove(entry);
      const local = header ? [file.name, header.name] : [file.name];
      this.#send(this.#newEntry({ name: file.name, local, file, header }));
    }
    this.onchange();
  }

  async #send(entry) {
    const { name, file, header } = entry;
    const progress = h("progress", { value: 0, "aria-label": `Uploading ${name}` });
    entry.row.append(progress);
    entry.sending = new AbortController();
    const pair = new FormData();
    if (header) for (const each of [file, header]) pair.append("files", each);
    const path = `v1/uploads?${new URLSearchParams({ name })}`;
    const onprogress = (share) => (progress.value = share);
    try {
      entry.upload = await send(path, header ? pair : file, onprogress, entry.sending.signal);
    } catch (error) {
      if (entry.sending.signal.aborted) return;
      entry.failure = error.message;
    }
    entry.sending = null;
    this.#show(entry);
    this.onchange();
  }

  #newEntry(fields) {
    const entry = { ...fields, row: h("li.file") };
    this.#entries.push(entry);
    this.#list.append(entry.row);
    this.#show(entry);
    return entry;
  }

  #show(entry) {
    const size = (entry.upload ?? entry.file)?.size;
    const onclick = () => {
      this.#remove(entry);
      this.#input.focus();
      this.onchange();
    };
    const title = h(
      "div.row",
      {},
      h("strong", {}, entry.name),
      size !== undefined && h("span.muted", {}, bytes(size)),
      h(
        "button.quiet",
        { type: "button", onclick, "aria-label": `Remove ${entry.name}` },
        "Remove",
      ),
    );
    const failure = entry.failure && h("p.notice.error", {}, entry.failure);
    fill(entry.row, title, failure, entry.upload && arrayTable(entry.upload.arrays));
  }

  #remove(entry) {
    discard(entry);
    entry.row.remove();
    this.#entries = this.#entries.filter((other) => other !== entry);
  }
}

/** Frees the service of a file that this form sent and no job took. */
function discard({ sending, local, upload, submitted }) {
  sending?.abort();
  if (!local || !upload || submitted) return;
  remove(uploadPath(upload.id)).catch(() => {}); // It only costs space.
}

function arrayTable(arrays) {
  const row = (tag, cells) =>
    h(
      "tr",
      {},
      cells.map((cell) => h(tag, {}, cell)),
    );
  const rows = arrays.map(({ name, shape, dtype }) => row("td", [name, dimensions(shape), dtype]));
  return h(
    "div.arrays",
    { tabIndex: 0 },
    h("table", {}, row("th", ["array", "shape", "type"]), rows),
  );
}
