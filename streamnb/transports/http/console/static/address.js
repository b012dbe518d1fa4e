// The address's fragment names the screen, and has that screen's query, as in #history?user=ann.

export const screenName = () => location.hash.slice(1).split("?")[0];
export const screenQuery = () => Object.fromEntries(new URLSearchParams(location.hash.replace(/^[^?]*/, "")));

export function addressOf(screen, query = {}) {
  const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value)).toString();
  return given ? `#${screen}?${given}` : `#${screen}`;
}

/** Opens the screen, even if the page is at that address already. */
export function goTo(screen, query) {
  const address = addressOf(screen, query);
  if (address === location.hash) window.dispatchEvent(new Event("hashchange"));
  else location.hash = address;
}
