import { follow, load } from "./live.js";
import { showTimes } from "./time.js";

/** Loads a run's page again when the run has moved on, at most once a second. */
export function followRun(run) {
  let stale = false;
  let loading = false;
  follow(() => run.dataset.run, { changed: () => (stale = true) });

  // Nothing moves from under the pointer, or out of a selection.
  const inUse = () => run.querySelector("a:hover, summary:hover") || !getSelection().isCollapsed;

  setInterval(async () => {
    if (!stale || loading || inUse()) return;
    [stale, loading] = [false, true];
    const newer = await load(location.href).then(
      (page) => page.getElementById("run"),
      () => null,
    );
    loading = false;
    if (!newer || inUse()) {
      stale = true;
      return;
    }
    const focused = document.activeElement.id;
    const opened = [...run.querySelectorAll("details[open]")].map((details) => details.id);
    run.replaceChildren(...newer.childNodes);
    run.dataset.run = newer.dataset.run ?? "";
    for (const id of opened) document.getElementById(id)?.setAttribute("open", "");
    document.getElementById(focused)?.focus({ preventScroll: true });
    showTimes();
  }, 1000);
}
