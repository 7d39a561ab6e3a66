// The address's fragment names what is shown. It never makes the page act.

/** @param {string} [session] @param {string} [tab] */
export function link(session, tab) {
  return `#${new URLSearchParams({ ...(session && { session }), ...(tab && { tab }) })}`;
}

export function route() {
  const fragment = new URLSearchParams(location.hash.slice(1));
  return { session: fragment.get("session") || undefined, tab: fragment.get("tab") ?? undefined };
}

/** Takes a token out of the address, so that it is not shared or bookmarked with it. */
export function takeToken() {
  const fragment = new URLSearchParams(location.hash.slice(1));
  const token = fragment.get("token");
  fragment.delete("token");
  if (token !== null)
    history.replaceState(null, "", `${location.pathname}${fragment.size ? `#${fragment}` : ""}`);
  return token;
}
