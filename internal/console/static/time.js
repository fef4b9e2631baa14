// Deadlines are the daemon's, so its clock is the one that counts.
const skew = Number(document.documentElement.dataset.now) - Date.now();

const minute = 60;
const hour = 60 * minute;
const day = 24 * hour;

/** Words a number of seconds in its largest unit, and if it is to be exact, the next. */
function span(seconds, exact) {
  const parts = [
    [Math.floor(seconds / day), "d"],
    [Math.floor((seconds % day) / hour), "h"],
    [Math.floor((seconds % hour) / minute), "min"],
    [Math.floor(seconds % minute), "s"],
  ];
  const first = parts.findIndex(([count, unit]) => count > 0 || unit === "s");
  return parts
    .slice(first, first + (exact ? 2 : 1))
    .flat()
    .join(" ");
}

/** Rewrites each time on the page as its distance from now. */
export function showTimes() {
  for (const time of document.querySelectorAll("time")) {
    const at = new Date(time.dateTime);
    const past = (Date.now() + skew - at) / 1000;
    let text;
    if ("left" in time.dataset) {
      text = past < 0 ? `${span(-past, true)} left` : "Expiring";
      time.classList.toggle("soon", -past < 10 * minute);
    } else if ("since" in time.dataset) {
      text = span(Math.max(past, 0), true);
    } else {
      text = past < minute ? "just now" : `${span(past, false)} ago`;
    }
    time.title ||= at.toLocaleString();
    if (time.textContent !== text) time.textContent = text;
  }
}
