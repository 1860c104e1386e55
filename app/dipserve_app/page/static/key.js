// The API key. It travels only in the Authorization header.

const NAME = "dipserve-key";

const tabs = new BroadcastChannel(NAME);

export const apiKey = () => sessionStorage.getItem(NAME) ?? localStorage.getItem(NAME);

export function forgetKey() {
  sessionStorage.removeItem(NAME);
  localStorage.removeItem(NAME);
}

/** Returns a function that signs every tab out. In each, `leave` then shows what follows. */
export function signingOut(leave) {
  tabs.onmessage = () => {
    forgetKey();
    sessionStorage.clear();
    leave();
  };
  return () => {
    tabs.postMessage("sign out");
    tabs.onmessage();
  };
}

/** Keeps the key until the tab closes or, with `remember`, until signing out. */
export function keepKey(key, remember) {
  forgetKey();
  (remember ? localStorage : sessionStorage).setItem(NAME, key);
}
