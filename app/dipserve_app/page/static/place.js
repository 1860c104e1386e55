// What a tab remembers through a reload or a visit elsewhere. Signing out clears it.

export const recall = (name) => JSON.parse(sessionStorage.getItem(`dipserve:${name}`)) ?? undefined;

export const remember = (name, value) =>
  sessionStorage.setItem(`dipserve:${name}`, JSON.stringify(value ?? null));

/** The name under which the view at the current address keeps `what`. */
export const here = (what) => `${what} at ${location.hash.slice(2)}`;

/** The list of jobs, with the filters that it last had. */
export const listAddress = () => recall("list") ?? "#/";
