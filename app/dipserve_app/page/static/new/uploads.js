// The files of a new job: dropping, uploading, and the arrays in them.

import { get, request, send } from "../api.js";
import { fill, h, panel } from "../dom.js";
import { bytes, dimensions } from "../format.js";

const uploadPath = (id) => `v1/uploads/${encodeURIComponent(id)}`;
const uploadId = (ref) => ref.split("#")[0];
const stem = (name) => name.replace(/\.[^.]*$/, "");

export class Uploads {
  onchange = () => {};
  /** Each has a `name` and a `row`; `upload` once it is stored; `file` if it was dropped here. */
  #entries = [];
  #list = h("ul.files", { "aria-live": "polite" });
  #input = h("input", { type: "file", multiple: true });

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
    signal.addEventListener("abort", () => this.#entries.forEach(discard));
    this.signal = signal;
  }

  get busy() {
    return this.#entries.some((entry) => entry.sending);
  }

  /** Every array on offer. Its `names` are those by which a field may claim it. */
  arrays() {
    return this.#entries.flatMap(({ upload }) =>
      (upload?.arrays ?? []).map(({ name, shape, role }) => {
        const alone = upload.arrays.length === 1;
        return {
          ref: `${upload.id}#${name}`,
          caption: alone ? upload.name : `${upload.name}#${name}`,
          names: [role, alone && stem(upload.name).toLowerCase(), name.toLowerCase()],
          shape,
        };
      }),
    );
  }

  /** Lists the uploads that an earlier job used. */
  async recall(refs) {
    for (const id of new Set(refs.map(uploadId))) {
      const entry = this.#newEntry({ name: id });
      await this.#settle(entry, get(uploadPath(id), this.signal));
    }
  }

  /** Marks the files behind `refs` as submitted. The others are deleted when the form is left. */
  keep(refs) {
    for (const ref of refs) this.#entryOf(ref).submitted = true;
  }

  /** For a curl call: the dropped files behind `refs`, and a function that names them in a ref. */
  asLocalFiles(refs) {
    const dropped = [...new Set(refs.map((ref) => this.#entryOf(ref)))].filter(({ file }) => file);
    const rename = (ref) => {
      const { file, upload } = this.#entryOf(ref);
      if (!file) return ref;
      return upload.arrays.length === 1 ? file.name : file.name + ref.slice(upload.id.length);
    };
    const files = dropped.flatMap(({ file, header }) =>
      header ? [file.name, header.name] : file.name,
    );
    return { files, rename };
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
      this.#send(this.#newEntry({ name: file.name, file, header }));
    }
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
    await this.#settle(entry, send(path, header ? pair : file, onprogress, entry.sending.signal));
    entry.sending = null;
    this.onchange();
  }

  async #settle(entry, reply) {
    try {
      entry.upload = await reply;
      entry.name = entry.upload.name;
      this.#show(entry, arrayTable(entry.upload.arrays));
    } catch (error) {
      this.#show(entry, h("p.notice.error", {}, error.message));
    }
  }

  #newEntry(fields) {
    const entry = { ...fields, row: h("li.file") };
    this.#entries.push(entry);
    this.#list.append(entry.row);
    this.#show(entry);
    return entry;
  }

  #show(entry, content) {
    const size = (entry.upload ?? entry.file)?.size;
    const onclick = () => {
      this.#remove(entry);
      this.#input.focus();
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
    fill(entry.row, title, content);
  }

  #remove(entry) {
    discard(entry);
    entry.row.remove();
    this.#entries = this.#entries.filter((other) => other !== entry);
    this.onchange();
  }
}

/** Frees the service of a file that this form sent and no job took. */
function discard({ sending, file, upload, submitted }) {
  sending?.abort();
  if (!file || !upload || submitted) return;
  request(uploadPath(upload.id), { method: "DELETE" }).catch(() => {}); // It only costs space.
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
