// The API key. It travels only in the Authorization header.

const NAME = "dipserve-key";

export const apiKey = () => sessionStorage.getItem(NAME) ?? localStorage.getItem(NAME);

export function forgetKey() {
  sessionStorage.removeItem(NAME);
  localStorage.removeItem(NAME);
}

/** Keeps the key until the tab closes or, with `remember`, until signing out. */
export function keepKey(key, remember) {
  forgetKey();
  (remember ? localStorage : sessionStorage).setItem(NAME, key);
}
