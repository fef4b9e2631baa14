const retryDelay = 1000;
const banner = document.getElementById("connection");

/** Parses HTML from the daemon. Nothing in it runs. */
export function parse(html) {
  return new DOMParser().parseFromString(html, "text/html");
}

/** Fetches a page of the console, whatever its status. */
export async function load(url, options) {
  const response = await fetch(url, options);
  return parse(await response.text());
}

/**
 * Hands a feed's events to their handlers, and connects again for as long as `url` gives one.
 *
 * A browser has six connections to a host over HTTP/1, so a page that is out of sight gives up
 * its own, unless it has something to say in its title.
 */
export function follow(url, handlers, { whileHidden = false } = {}) {
  let source,
    retry,
    failures = 0;

  function connect() {
    source?.close();
    clearTimeout(retry);
    const address = url();
    if (!address || (document.hidden && !whileHidden)) return;

    source = new EventSource(address);
    let ending = "lost";
    for (const event of ["signed-out", "refused"]) source.addEventListener(event, () => (ending = event));
    source.addEventListener("caught-up", () => {
      failures = 0;
      banner.dataset.state = "live";
    });
    for (const [event, handle] of Object.entries(handlers)) {
      source.addEventListener(event, ({ data }) => handle(JSON.parse(data)));
    }
    source.addEventListener("error", () => {
      source.close();
      // A stream also ends when all is well, as when its replica is replaced.
      if (failures++ > 0 || ending === "refused") banner.dataset.state = ending;
      if (ending !== "refused") retry = setTimeout(connect, Math.min(failures, 5) * retryDelay);
    });
  }

  if (!whileHidden) document.addEventListener("visibilitychange", connect);
  connect();
}
