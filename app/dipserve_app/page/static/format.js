// Numbers, times and names as people read them.

const ACRONYMS = { mri: "MRI", asgld: "ASGLD", dip: "DIP", psnr: "PSNR", ssim: "SSIM" };

/** `bagged_dip` gives "Bagged DIP". */
export function title(name) {
  const words = name.split("_").map((word) => ACRONYMS[word] ?? word);
  return words.join(" ").replace(/^./, (letter) => letter.toUpperCase());
}

/** Data comes at any scale, so this keeps significant digits rather than decimals. */
export function number(value, digits = 4) {
  const size = Math.abs(value);
  if (size !== 0 && (size < 1e-3 || size >= 1e6)) {
    return value.toExponential(digits - 1).replace(/\.?0*e\+?/, "e");
  }
  return String(size >= 10 ** digits ? Math.round(value) : Number(value.toPrecision(digits)));
}

/** The significant digits that it takes, beyond the usual, to tell values in a range apart. */
export function extraDigits([low, high]) {
  const offset = Math.max(Math.abs(low), Math.abs(high)) / (high - low);
  return Math.min(10, Math.max(0, Math.round(Math.log10(offset))));
}

export function duration(seconds) {
  if (seconds < 90) return `${seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  if (seconds < 5400) return `${Math.round(seconds / 60)} min`;
  return `${(seconds / 3600).toFixed(1)} h`;
}

export function bytes(count) {
  const power = Math.min(4, Math.floor(Math.log10(count || 1) / 3));
  return `${number(count / 1000 ** power, 3)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

const DATE = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
export const moment = (timestamp) => DATE.format(new Date(timestamp));

export const dimensions = (shape) => shape.join(" × ") || "scalar";

export const plural = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
